add_executable(build_a_program build_a_program.cpp)
target_link_libraries(build_a_program PRIVATE Troupe::troupe)
add_test(NAME build_a_program COMMAND build_a_program ${CMAKE_CURRENT_BINARY_DIR}/power.onnx)
set_tests_properties(build_a_program PROPERTIES PASS_REGULAR_EXPRESSION "\\[1024, 59049\\].*\\[32, 243\\]")

add_executable(embed embed/embed.cpp)
target_link_libraries(embed PRIVATE Troupe::troupe)
