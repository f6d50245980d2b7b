# The program sanitized_tests runs the tests of the folders below under AddressSanitizer and UBSan.
# Only the code that they are about is compiled again, and takes the place of the libraries' own.
# To check everything, configure another build with -DTROUPE_SANITIZERS=address,undefined.
set(sanitized_folders actors codec transport)
set(patterns base/*.cpp graph/*.cpp compute/stage/*.cpp)
foreach(folder ${sanitized_folders})
  list(APPEND patterns ${folder}/*.cpp)
endforeach()
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE sanitized_sources CONFIGURE_DEPENDS ${patterns})

add_executable(sanitized_tests EXCLUDE_FROM_ALL)
troupe_sources(sanitized_tests ${sanitized_sources})
foreach(folder ${sanitized_folders})
  target_sources(sanitized_tests PRIVATE $<TARGET_OBJECTS:${folder}_tests>)
endforeach()
set_target_properties(sanitized_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(sanitized_tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(sanitized_tests PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(sanitized_tests PRIVATE -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
target_link_options(sanitized_tests PRIVATE -fsanitize=address,undefined)
target_link_libraries(sanitized_tests PRIVATE troupe_launcher troupe_test_support GTest::gtest_main)
