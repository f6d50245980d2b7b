find_package(fmt REQUIRED GLOBAL)
troupe_folder(base PUBLIC fmt::fmt)
