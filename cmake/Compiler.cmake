set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The same objects go into the loadable extension, which must export only its entry point.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# A parent project that names no build type would get kernels many times slower.
add_compile_options($<$<CONFIG:>:-O2>)
# Parsing the standard headers is most of a file's compile time, so the slow builds join files (CMAKE_UNITY_BUILD).
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

set(warnings -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${KINDB_WERROR}>:-Werror>)
# GCC 12 warns falsely about std::string concatenation (its bug 105329).
list(APPEND warnings $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

if(KINDB_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${KINDB_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${KINDB_SANITIZE})
endif()
