troupe_folder(placement PUBLIC troupe_analysis)
