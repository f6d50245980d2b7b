find_package(fmt REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_library(SODIUM_LIBRARY sodium REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
troupe_folder(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json
              PRIVATE OpenSSL::Crypto ${SODIUM_LIBRARY} ${XXHASH_LIBRARY})
