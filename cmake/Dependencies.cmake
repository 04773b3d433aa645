set(kindb_lookup REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
find_path(KINDB_BOOST_INCLUDE_DIR boost/asio/thread_pool.hpp REQUIRED)
