// Planning, written once for every relation. A plan travels from xBestIndex to xFilter as the text that EXPLAIN QUERY
// PLAN shows, such as "collection=,rank<=,ref IN,ORDER BY ani DESC,LIMIT".
#pragma once

#include "sql/adapter/relation.h"
#include "sql/adapter/sqlite.h"

namespace kindb::sql {

// Returns SQLITE_CONSTRAINT if an argument is not yet available, so that SQLite reorders the join.
int choose_plan(const Relation& relation, bool is_table, sqlite3_index_info& info);

// Nothing if a NULL rules out every row. Throws InputError with the usage if a required argument is missing.
std::optional<Call> read_plan(const Relation& relation, int columns_used, std::string_view plan,
                              std::span<sqlite3_value*> values);

}  // namespace kindb::sql
