find_package(GTest REQUIRED)

# Tests run in moments but are many: optimising them would only lengthen the build.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(troupe_test_support STATIC)
troupe_sources(troupe_test_support ${support})
target_link_libraries(troupe_test_support PUBLIC troupe_formats troupe_compute GTest::gmock hwy::hwy)
target_compile_definitions(troupe_test_support PUBLIC TROUPE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

# One program for each folder of the product that has a folder here.
foreach(folder base graph formats text compute analysis placement actors codec transport cluster
               launcher views generation api)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests)
    troupe_sources(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE troupe_${folder} troupe_test_support GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

# These need plans, token loops and aligned traces.
target_link_libraries(actors_tests PRIVATE troupe_generation)
target_link_libraries(codec_tests PRIVATE troupe_placement)
target_link_libraries(launcher_tests PRIVATE troupe_views)

# It runs on the same cluster in memory.
troupe_sources(generation_tests ${CMAKE_CURRENT_SOURCE_DIR}/launcher/memory_network.cpp)

add_subdirectory(conformance)
add_subdirectory(checkpoints)
add_subdirectory(schemas)
