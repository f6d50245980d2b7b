troupe_folder(api PRIVATE troupe_formats troupe_text troupe_generation troupe_views)
# The public headers. They include nothing else of the project.
target_include_directories(troupe_api PUBLIC include)

# What other programs link: libtroupe.so, which needs none of its libraries' headers.
add_library(troupe_library SHARED $<TARGET_OBJECTS:troupe_api>)
add_library(Troupe::troupe ALIAS troupe_library)
file(GLOB headers CONFIGURE_DEPENDS include/troupe/*.hpp)
target_sources(troupe_library PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
target_compile_features(troupe_library PUBLIC cxx_std_20)
target_link_libraries(troupe_library PRIVATE troupe_api)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(troupe_library PRIVATE LINKER:--version-script=${exports})
# Options are plain structs, which may grow: sources stay compatible, and binaries name their release.
set_target_properties(troupe_library PROPERTIES
  OUTPUT_NAME troupe EXPORT_NAME troupe LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
