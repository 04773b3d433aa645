# The tests run these as example_NAME. Another project uses the same targets; docs/embedding.md shows how.
add_executable(example_search search.c)
target_link_libraries(example_search PRIVATE kindb::kindb)

add_executable(example_neighbours neighbours.cc)
target_link_libraries(example_neighbours PRIVATE kindb::engine)

add_executable(example_own_arrays own_arrays.cc)
target_link_libraries(example_own_arrays PRIVATE kindb::engine)

add_executable(example_blacklist blacklist.cc)
target_link_libraries(example_blacklist PRIVATE kindb::engine)

add_executable(example_shards shards.cc)
target_link_libraries(example_shards PRIVATE kindb::engine)

add_executable(example_filter filter.cc)
target_link_libraries(example_filter PRIVATE kindb::engine)

if(TARGET kindb_mpi)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3.0 REQUIRED COMPONENTS CXX)
  add_executable(example_mpi_search mpi_search.cc)
  target_link_libraries(example_mpi_search PRIVATE kindb::engine MPI::MPI_CXX)
endif()

if(KINDB_HAS_CUDA)
  add_executable(example_filter_kernel filter_kernel.cu)
  target_link_libraries(example_filter_kernel PRIVATE kindb::engine CUDA::cudart_static)

  add_executable(example_device_arrays device_arrays.cu)
  target_link_libraries(example_device_arrays PRIVATE kindb::engine CUDA::cudart_static)
endif()
