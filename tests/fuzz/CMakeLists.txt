foreach(library troupe_base troupe_graph troupe_formats troupe_text troupe_codec)
  target_compile_options(${library} PUBLIC -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS)
endforeach()

foreach(format model text npy message plan tokenizer jinja chat)
  add_executable(${format}_fuzzer ${format}_fuzzer.cpp)
  target_link_libraries(${format}_fuzzer PRIVATE troupe_text troupe_codec)
  target_link_options(${format}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(tokenizer_fuzzer PRIVATE ../support/files.cpp)

add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE troupe_formats troupe_codec)
