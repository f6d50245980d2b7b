find_package(hwy REQUIRED GLOBAL)
find_package(TBB REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
# oneDNN's package file would demand OpenCL's headers. Debian builds it with GNU OpenMP.
find_library(TROUPE_ONEDNN dnnl REQUIRED)
troupe_folder(compute PUBLIC troupe_graph PRIVATE TBB::tbb hwy::hwy ${RE2_LIBRARY} ${UTF8PROC_LIBRARY})
target_link_libraries(troupe_compute PRIVATE ${TROUPE_ONEDNN} -l:libgomp.so.1)
