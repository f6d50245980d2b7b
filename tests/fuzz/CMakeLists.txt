foreach(library troupe_base troupe_graph)
  target_compile_options(${library} PUBLIC -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS)
endforeach()

foreach(format model text npy)
  add_executable(${format}_fuzzer ${format}_fuzzer.cpp)
  target_link_libraries(${format}_fuzzer PRIVATE troupe_graph)
  target_link_options(${format}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
