// The adapter is compiled twice: with SQLITE_CORE to call a linked SQLite, and without it to call whichever SQLite
// loaded the extension.
#pragma once

#include <sqlite3ext.h>

#include <string>

SQLITE_EXTENSION_INIT3

namespace kindb::sql {

struct Failure {
  int code;
  char* message;  // from sqlite3_mprintf; may be null
};

// Translates the exception being handled.
Failure current_failure() noexcept;

// Runs a callback that SQLite called, so that no exception crosses C. Replaces `*message` on failure.
template <class Body>
int guard(char** message, Body body) noexcept {
  try {
    body();
    return SQLITE_OK;
  } catch (...) {
    const Failure failure = current_failure();
    sqlite3_free(*message);
    *message = failure.message;
    return failure.code;
  }
}

template <class Body>
void guard(sqlite3_context* context, Body body) noexcept {
  char* message = nullptr;
  const int code = guard(&message, body);
  if (code == SQLITE_OK) return;
  if (message != nullptr) sqlite3_result_error(context, message, -1);
  sqlite3_result_error_code(context, code);
  sqlite3_free(message);
}

// Throws the connection's error unless `status` is SQLITE_OK.
void check(sqlite3* db, int status);

}  // namespace kindb::sql
