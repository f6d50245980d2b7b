find_package(Threads REQUIRED)
find_library(ZEROMQ_LIBRARY zmq REQUIRED)
troupe_folder(transport PUBLIC troupe_base PRIVATE ${ZEROMQ_LIBRARY} ${SODIUM_LIBRARY}
              OpenSSL::SSL Threads::Threads)
