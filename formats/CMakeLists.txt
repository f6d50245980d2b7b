troupe_folder(formats PUBLIC troupe_graph)
