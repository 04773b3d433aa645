find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

# Only the tests that hold plain reference loops repay optimising.
file(GLOB looping_sources CONFIGURE_DEPENDS engine/*.cc support/*.cc)
file(GLOB sources CONFIGURE_DEPENDS storage/*.cc sql/*.cc shell/*.cc embedding/*.cc)
add_library(kindb_engine_tests OBJECT ${looping_sources})
target_compile_options(kindb_engine_tests PRIVATE -O1)
add_executable(kindb_tests ${sources})
target_compile_options(kindb_tests PRIVATE -O0)
# Before glibc 2.34, forkpty is in libutil.
target_link_libraries(kindb_tests PRIVATE kindb_engine_tests GTest::gtest_main util)
foreach(target kindb_engine_tests kindb_tests)
  target_compile_definitions(${target} PRIVATE ${KINDB_HWY_DEFINITIONS})
  target_link_libraries(${target} PRIVATE kindb_sql kindb_workloads GTest::gmock fmt::fmt PkgConfig::kindb_hwy ZLIB::ZLIB)
  if(KINDB_SANITIZE)
    # Checking the tests' own arithmetic would only lengthen their compile time.
    target_compile_options(${target} PRIVATE -fno-sanitize=undefined)
  endif()
  if(NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE <gmock/gmock.h> <fmt/format.h> <filesystem> <future> <random>)
  endif()
endforeach()
add_dependencies(kindb_tests kindb kindb_extension kindb_crash_writer kindb_rank_fault)
add_dependencies(kindb_tests example_search example_neighbours example_own_arrays example_blacklist example_shards example_filter)
if(TARGET example_mpi_search)
  add_dependencies(kindb_tests example_mpi_search)
endif()
if(KINDB_HAS_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cc cuda/*.cu)
  target_sources(kindb_tests PRIVATE ${cuda_sources})
  target_link_libraries(kindb_tests PRIVATE CUDA::cudart_static)
  add_dependencies(kindb_tests example_filter_kernel example_device_arrays)
endif()
gtest_discover_tests(kindb_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     PROPERTIES ENVIRONMENT "TSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp'")

# A sanitized library cannot be loaded by, or linked into, a program that is not.
if(NOT KINDB_SANITIZE)
  # The system's Python is the one that has the system's pandas.
  find_program(KINDB_PYTHON python3 HINTS /usr/bin REQUIRED)
  add_test(NAME Python COMMAND ${KINDB_PYTHON} -B tests/embedding/python_test.py WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME PythonArrays COMMAND ${KINDB_PYTHON} -B tests/embedding/arrays_test.py WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Python PythonArrays PROPERTIES ENVIRONMENT KINDB_EXTENSION=$<TARGET_FILE:kindb_extension>)
  add_test(NAME Docs COMMAND ${KINDB_PYTHON} -B tests/docs/run_examples.py $<TARGET_FILE:kindb>
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME DocsLinks COMMAND ${KINDB_PYTHON} -B tests/docs/check_links.py WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME BenchCoverage COMMAND ${KINDB_PYTHON} -B bench/matrix --list --programs ${PROJECT_BINARY_DIR}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(KINDB_INSTALL)
    add_test(NAME Installed COMMAND tests/embedding/installed.sh ${PROJECT_BINARY_DIR} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(Installed PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
  endif()
endif()

# Only Clang has libFuzzer; elsewhere the target is compiled, so that it keeps up with the parsers.
if(KINDB_SANITIZE MATCHES fuzzer)
  add_executable(kindb_fuzz fuzz/parsers.cc)
  target_link_options(kindb_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(kindb_fuzz OBJECT fuzz/parsers.cc)
endif()
target_link_libraries(kindb_fuzz PRIVATE kindb_engine)

add_executable(kindb_crash_writer crash/writer.cc)
target_link_libraries(kindb_crash_writer PRIVATE kindb_sql fmt::fmt)
set_target_properties(kindb_crash_writer PROPERTIES ENABLE_EXPORTS ON)

add_library(kindb_rank_fault MODULE crash/rank_fault.cc)
set_target_properties(kindb_rank_fault PROPERTIES PREFIX "")
