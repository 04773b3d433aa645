// Finding the table or view that a function's argument names.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "sql/connection/connection.h"

namespace kindb::sql {

// `name`, which may begin with a schema, quoted for use in SQL. It is looked up as SQL would look it up at the place of
// the call, so a view in an attached database finds only that database's tables. Throws InputError if the running
// statement calls kindb from several places, and they would find different tables.
[[nodiscard]] std::optional<std::string> find_table(Connection& connection, std::string_view name);

// The same for a table that will be read with SQL. Throws InputError if there is none, or if it is one of kindb's own.
[[nodiscard]] std::string resolve_table(Connection& connection, std::string_view name);

// In lower case.
[[nodiscard]] std::set<std::string> columns_of(Database db, const std::string& quoted_table);

}  // namespace kindb::sql
