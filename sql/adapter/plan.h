// Planning, written once for every relation. A plan travels from xBestIndex to xFilter as the text that EXPLAIN QUERY
// PLAN shows, such as "collection=,rank<=,ref IN,ORDER BY ani DESC,LIMIT".
#pragma once

#include "sql/adapter/relation.h"
#include "sql/adapter/running_sql.h"
#include "sql/adapter/sqlite.h"

namespace kindb::sql {

// Returns SQLITE_CONSTRAINT if an argument is not yet available, so that SQLite reorders the join.
int choose_plan(const Relation& relation, bool is_table, sqlite3_index_info& info);

// Nothing if a NULL rules out every row. Throws InputError with the usage if a required argument is missing.
std::optional<Call> read_plan(const Relation& relation, int columns_used, std::string_view plan,
                              std::span<sqlite3_value*> values);

// Finds what SQLite did not tell the planner, and would lose rows by. It reads the statement's text at most once, so it
// lasts as long as a cursor.
class CallCheck {
 public:
  explicit CallCheck(Database db) : db_(db) {}

  // Drops constraints that are not safe to apply. Throws if that is not enough.
  void apply(const Relation& relation, bool is_table, Call& call);

 private:
  const std::vector<RunningStatement>& running();
  void refuse_unset_options(const Relation& function, const Call& call);
  void plan_again_if_from_row_value(const Column& column, Value value);

  Database db_;
  std::optional<std::vector<RunningStatement>> running_;
  std::optional<std::vector<RunningStatement>::const_iterator> row_value_statement_;
};

}  // namespace kindb::sql
