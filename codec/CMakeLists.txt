find_package(CapnProto REQUIRED)
set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR}/codec)
capnp_generate_cpp(schema_sources schema_headers wire.capnp)

troupe_folder(codec PUBLIC troupe_graph PRIVATE CapnProto::capnp)
target_sources(troupe_codec PRIVATE ${schema_sources} ${schema_headers})
target_include_directories(troupe_codec SYSTEM PRIVATE ${CAPNPC_OUTPUT_DIR})
