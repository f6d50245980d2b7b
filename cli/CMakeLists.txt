find_package(CLI11 REQUIRED)
# Its package file has the definitions that the library was built with, on which layouts depend.
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(parsers ${sources})
list(FILTER parsers INCLUDE REGEX "(main|flags)\\.cpp$")
list(REMOVE_ITEM sources ${parsers})

add_library(troupe_commands STATIC)
troupe_sources(troupe_commands ${sources})
target_link_libraries(troupe_commands PUBLIC troupe_api troupe_cluster PkgConfig::httplib ${SODIUM_LIBRARY})
target_compile_definitions(troupe_commands PUBLIC TROUPE_VERSION="${PROJECT_VERSION}")

# Parsing flags is no hot path, and CLI11 is slow to optimise.
add_executable(troupe)
troupe_sources(troupe ${parsers})
target_compile_options(troupe PRIVATE -O0)
target_link_libraries(troupe PRIVATE troupe_commands CLI11::CLI11)
