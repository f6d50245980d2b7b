troupe_folder(placement PUBLIC troupe_analysis PRIVATE ${RE2_LIBRARY})
