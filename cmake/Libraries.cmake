# What kindb's static libraries link. The installed package finds them with this file too, so `kindb_lookup` is
# REQUIRED or QUIET. The prefixes keep pkg-config's cached results apart from those of the project around kindb.
# Install.cmake and Deb.cmake name the same libraries for pkg-config and for apt.
find_package(Threads ${kindb_lookup})
find_package(SQLite3 3.40.1 ${kindb_lookup})
find_package(fmt ${kindb_lookup})
find_package(BZip2 ${kindb_lookup})
find_package(LibLZMA ${kindb_lookup})
find_package(PkgConfig ${kindb_lookup})
pkg_check_modules(kindb_zstd ${kindb_lookup} IMPORTED_TARGET libzstd)
pkg_check_modules(kindb_hwy ${kindb_lookup} IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(kindb_isal ${kindb_lookup} IMPORTED_TARGET libisal)
pkg_check_modules(kindb_lmdb ${kindb_lookup} IMPORTED_TARGET lmdb)
pkg_check_modules(kindb_xxhash ${kindb_lookup} IMPORTED_TARGET libxxhash>=0.8)

find_library(KINDB_CSV_LIBRARY csv)
if(KINDB_CSV_LIBRARY AND NOT TARGET kindb::libcsv)
  add_library(kindb::libcsv UNKNOWN IMPORTED)
  set_target_properties(kindb::libcsv PROPERTIES IMPORTED_LOCATION ${KINDB_CSV_LIBRARY})
elseif(NOT KINDB_CSV_LIBRARY AND kindb_lookup STREQUAL "REQUIRED")
  message(FATAL_ERROR "kindb needs libcsv")
endif()
