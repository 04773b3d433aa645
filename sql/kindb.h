#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct sqlite3;

/* Adds kindb's tables and functions to a connection. Returns an SQLite result code; a second call does nothing. */
int kindb_register(struct sqlite3* db);

#ifdef __cplusplus
}
#endif
