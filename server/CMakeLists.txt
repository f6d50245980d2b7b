# Its package file has the definitions that the library was built with, on which layouts depend.
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
troupe_folder(server PUBLIC troupe_api troupe_base PRIVATE PkgConfig::httplib ${SODIUM_LIBRARY})
target_compile_definitions(troupe_server PUBLIC TROUPE_VERSION="${PROJECT_VERSION}")
