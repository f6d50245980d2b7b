find_package(fmt REQUIRED GLOBAL)
find_library(SODIUM_LIBRARY sodium REQUIRED)
troupe_folder(base PUBLIC fmt::fmt PRIVATE ${SODIUM_LIBRARY})
