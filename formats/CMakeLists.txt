find_package(CURL 7.87 REQUIRED GLOBAL)
troupe_folder(formats PUBLIC troupe_graph PRIVATE CURL::libcurl OpenSSL::Crypto)
