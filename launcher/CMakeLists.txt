find_package(tomlplusplus REQUIRED)
troupe_folder(launcher PUBLIC troupe_placement troupe_cluster PRIVATE tomlplusplus::tomlplusplus)
