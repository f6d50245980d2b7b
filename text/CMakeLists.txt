find_package(simdjson REQUIRED GLOBAL)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
troupe_folder(text PUBLIC troupe_formats PRIVATE simdjson::simdjson ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY}
              ${SODIUM_LIBRARY})
