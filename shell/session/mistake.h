#pragma once

#include "sql/adapter/value.h"

namespace kindb::shell {

// An error at a known place in the user's SQL.
class Mistake : public sql::SqlError {
 public:
  // At byte `offset` of `sql`.
  Mistake(const sql::SqlError& error, std::string_view sql, size_t offset);
  // With a message that gives the line, so that none is left to count.
  Mistake(const Mistake& mistake, const std::string& new_message);

  size_t lines_before = 0;
  std::string excerpt;  // two lines: the SQL, and a caret under the place
};

// Where in `sql` preparing has just failed with `error`, if that can be told. `offset` is SQLite's opinion, or -1.
[[nodiscard]] std::optional<size_t> place_of(const sql::SqlError& error, std::string_view sql, int offset);

}  // namespace kindb::shell
