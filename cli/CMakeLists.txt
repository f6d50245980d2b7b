find_package(CLI11 REQUIRED)
# Its package file has the definitions that the library was built with, on which layouts depend.
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(troupe ${sources})
target_link_libraries(troupe PRIVATE troupe_api troupe_launcher CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_libraries(troupe PRIVATE PkgConfig::httplib ${SODIUM_LIBRARY})
target_compile_definitions(troupe PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")

# Parsing flags is no hot path, and CLI11 is slow to optimise.
list(FILTER sources INCLUDE REGEX "(main|flags)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
