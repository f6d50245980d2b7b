find_package(fmt REQUIRED GLOBAL)
find_library(SODIUM_LIBRARY sodium REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
troupe_folder(base PUBLIC fmt::fmt PRIVATE ${SODIUM_LIBRARY} ${XXHASH_LIBRARY})
