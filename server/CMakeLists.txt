find_package(Boost 1.81 CONFIG REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)
troupe_folder(server PUBLIC troupe_api troupe_base
              PRIVATE Boost::headers OpenSSL::SSL ZLIB::ZLIB ${SODIUM_LIBRARY})
# Asio compiles sooner without the parts that are not used.
target_compile_definitions(troupe_server PRIVATE ZLIB_CONST BOOST_ASIO_NO_DEPRECATED
                           BOOST_ASIO_NO_TS_EXECUTORS BOOST_ASIO_DISABLE_BOOST_DATE_TIME)
target_compile_definitions(troupe_server PUBLIC TROUPE_VERSION="${PROJECT_VERSION}")

# The page's files become one string in the program.
foreach(file page.css server.js chat.js cluster.js page.html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  file(READ page/${file} ${file})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT page_text.hpp @ONLY
     CONTENT "inline constexpr const char* kPageText = R\"page(@page@)page\";\n")
target_include_directories(troupe_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
