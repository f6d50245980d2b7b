# Each source is a program, which may use any folder.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE
    $<TARGET_NAME_IF_EXISTS:troupe_api> troupe_cluster troupe_text hwy::hwy ${ZEROMQ_LIBRARY})
endforeach()
