cmake_minimum_required(VERSION 3.25)
# Cap'n Proto's package file needs C to be enabled.
project(Troupe VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs ONNX models, with their loops and recursion, on one machine or many")

option(TROUPE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_PYTHON "Build the Python package's extension" OFF)
option(TROUPE_FUZZ "Build only the fuzzers, with Clang; tests/fuzz/run sets this" OFF)
set(TROUPE_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")
set(TROUPE_BATCH_SIZE 12 CACHE STRING "How many neighbouring sources are compiled as one")

include(cmake/Compiler.cmake)
include(cmake/Folder.cmake)

# Each folder may use only folders before it; docs/architecture.md has the exact table.
add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(codec)
if(TROUPE_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()
add_subdirectory(compute)
add_subdirectory(analysis)
add_subdirectory(actors)
add_subdirectory(transport)
add_subdirectory(cluster)
add_subdirectory(launcher)
add_subdirectory(api)
add_subdirectory(cli)
if(TROUPE_PYTHON)
  add_subdirectory(python)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
