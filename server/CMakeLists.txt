find_package(Boost 1.81 CONFIG REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)
troupe_folder(server PUBLIC troupe_api troupe_base
              PRIVATE Boost::headers OpenSSL::SSL ZLIB::ZLIB ${SODIUM_LIBRARY})
# Asio compiles sooner without the parts that are not used.
target_compile_definitions(troupe_server PRIVATE ZLIB_CONST BOOST_ASIO_NO_DEPRECATED
                           BOOST_ASIO_NO_TS_EXECUTORS BOOST_ASIO_DISABLE_BOOST_DATE_TIME)
target_compile_definitions(troupe_server PUBLIC TROUPE_VERSION="${PROJECT_VERSION}")
