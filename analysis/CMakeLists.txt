troupe_folder(analysis PUBLIC troupe_compute)
