find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
find_package(Threads REQUIRED)
troupe_folder(actors PUBLIC troupe_compute PRIVATE ${CAF_CORE_LIBRARY} Threads::Threads)
