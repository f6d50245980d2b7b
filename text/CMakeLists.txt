find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(SIMDJSON_LIBRARY simdjson REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
troupe_folder(text PUBLIC troupe_formats PRIVATE ${PCRE2_LIBRARY} ${SIMDJSON_LIBRARY} ${UTF8PROC_LIBRARY})
