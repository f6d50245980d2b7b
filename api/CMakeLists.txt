find_package(nlohmann_json REQUIRED GLOBAL)
troupe_folder(api PRIVATE troupe_launcher nlohmann_json::nlohmann_json)
# The public headers. They include nothing else of the project.
target_include_directories(troupe_api PUBLIC include)
