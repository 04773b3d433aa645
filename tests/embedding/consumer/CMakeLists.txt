# Another project, which builds the examples against an installed kindb, or fetches it from KINDB_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)
set(examples ${PROJECT_SOURCE_DIR}/../../../examples)

if(KINDB_URL)
  enable_language(CXX)
  include(FetchContent)
  FetchContent_Declare(kindb GIT_REPOSITORY ${KINDB_URL} GIT_TAG ${KINDB_TAG})
  FetchContent_MakeAvailable(kindb)
  if(TARGET kindb OR TARGET kindb_tests OR CMAKE_CXX_STANDARD OR CMAKE_RUNTIME_OUTPUT_DIRECTORY OR DEFINED zstd_FOUND)
    message(FATAL_ERROR "kindb disturbed the project around it")
  endif()
else()
  find_package(kindb 0.1 REQUIRED)
endif()

add_executable(search ${examples}/search.c)
target_link_libraries(search PRIVATE kindb::kindb)

# Only a project that has not enabled C++ shows that a C compiler can link kindb.
if(WITH_CXX)
  enable_language(CXX)
  add_executable(own_arrays ${examples}/own_arrays.cc)
  target_link_libraries(own_arrays PRIVATE kindb::engine)
endif()
