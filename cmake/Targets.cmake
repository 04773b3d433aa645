# The names that other projects link, which are the same in this build and in the installed package.
add_library(kindb::kindb ALIAS kindb_sql)
add_library(kindb::engine ALIAS kindb_engine)
set_target_properties(kindb_sql PROPERTIES EXPORT_NAME kindb)
set_target_properties(kindb_engine PROPERTIES EXPORT_NAME engine)
set_target_properties(kindb_storage PROPERTIES EXPORT_NAME storage)
target_compile_features(kindb_engine INTERFACE cxx_std_20)

# What the C++ compiler links unasked, and a C program must therefore be given.
set(KINDB_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM KINDB_CXX_RUNTIME ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
foreach(library IN LISTS KINDB_CXX_RUNTIME)
  target_link_libraries(kindb_engine INTERFACE $<INSTALL_INTERFACE:$<$<LINK_LANGUAGE:C>:${library}>>)
endforeach()
