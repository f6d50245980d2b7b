find_package(CLI11 REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(parsers ${sources})
list(FILTER parsers INCLUDE REGEX "(main|flags)\\.cpp$")
list(REMOVE_ITEM sources ${parsers})

add_library(troupe_commands STATIC)
troupe_sources(troupe_commands ${sources})
target_link_libraries(troupe_commands PUBLIC troupe_server troupe_cluster PRIVATE ${EDIT_LIBRARY})

# Parsing flags is no hot path, and CLI11 is slow to optimise.
add_executable(troupe)
troupe_sources(troupe ${parsers})
target_compile_options(troupe PRIVATE -O0)
target_link_libraries(troupe PRIVATE troupe_commands CLI11::CLI11)
