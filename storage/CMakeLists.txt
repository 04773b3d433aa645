file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(kindb_storage STATIC ${sources})
target_include_directories(kindb_storage PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kindb_storage PRIVATE fmt::fmt PkgConfig::lmdb PkgConfig::xxhash)
