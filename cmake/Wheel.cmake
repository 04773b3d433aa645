# What the Python wheel holds beside python/kindb. The command goes on the PATH as it is, with no Python to start first.
install(TARGETS kindb DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(TARGETS kindb_extension DESTINATION kindb/lib)
