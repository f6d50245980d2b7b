troupe_folder(views PUBLIC troupe_placement)
