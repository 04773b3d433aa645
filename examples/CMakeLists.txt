# The tests run these as example_NAME. Another project uses the same targets; docs/embedding.md shows how.
add_executable(example_search search.c)
target_link_libraries(example_search PRIVATE kindb::kindb)

add_executable(example_neighbours neighbours.cc)
target_link_libraries(example_neighbours PRIVATE kindb::engine)

add_executable(example_own_arrays own_arrays.cc)
target_link_libraries(example_own_arrays PRIVATE kindb::engine)
