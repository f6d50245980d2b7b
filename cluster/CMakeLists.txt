find_package(tomlplusplus REQUIRED)
troupe_folder(cluster PUBLIC troupe_actors troupe_codec troupe_transport
              PRIVATE tomlplusplus::tomlplusplus)
