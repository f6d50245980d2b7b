find_package(fmt REQUIRED GLOBAL)
find_package(hwy REQUIRED GLOBAL)
find_library(SODIUM_LIBRARY sodium REQUIRED)
troupe_folder(base PUBLIC fmt::fmt PRIVATE hwy::hwy ${SODIUM_LIBRARY})
