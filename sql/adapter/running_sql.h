// The words of the SQL that is running now.
//
// SQLite does not tell a function which view called it, nor a virtual table every detail of a comparison. The text
// answers those questions, erring on the side of "perhaps": a word that only looks like a view's name counts as one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/adapter/database.h"

namespace kindb::sql {

struct SqlText {
  // The schema that stores it. Empty for a statement, and for a temporary view or trigger, which can see every schema.
  std::string home;
  // Names, strings, operators and punctuation, unquoted and in lower case.
  std::vector<std::string> words;
};

struct RunningStatement {
  // It has given no row, and failing would undo whatever it has written.
  bool can_start_again;
  // Its own text, then that of each view, table and trigger that it may use, directly or not.
  std::vector<SqlText> texts;
  bool has_row_value_in = false;  // as in `(a, b) IN ...`
  bool has_collation = false;
  bool has_collation_in_list = false;  // as in `a IN (SELECT b COLLATE c ...)`
  bool hides_conditions = false;       // has a LEFT JOIN or an OR, whose conditions SQLite may not pass on

  // Whether WHERE may test `column` with = or IN without SQLite passing that on.
  [[nodiscard]] bool may_hide_equality_on(std::string_view column) const;
};

// The statements that may have led to the present callback. Call it only from one.
[[nodiscard]] std::vector<RunningStatement> running_statements(Database db);

}  // namespace kindb::sql
