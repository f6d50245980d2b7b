find_package(tomlplusplus REQUIRED)
troupe_folder(launcher PUBLIC troupe_analysis troupe_cluster PRIVATE tomlplusplus::tomlplusplus)
