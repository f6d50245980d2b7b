troupe_folder(graph PUBLIC troupe_base)
