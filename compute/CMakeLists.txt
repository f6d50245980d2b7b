find_package(TBB REQUIRED)
find_package(hwy REQUIRED GLOBAL)
troupe_folder(compute PUBLIC troupe_graph PRIVATE TBB::tbb hwy::hwy)
