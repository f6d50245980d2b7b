find_package(TBB REQUIRED)
find_package(hwy REQUIRED GLOBAL)
find_library(RE2_LIBRARY re2 REQUIRED)
troupe_folder(compute PUBLIC troupe_graph PRIVATE TBB::tbb hwy::hwy ${RE2_LIBRARY})
