#include "sql/catalogue/rows_cursor.h"

#include <fmt/format.h>

#include <array>

namespace kindb::sql {

void RowsCursor::start(const Call& call) {
  lookup_rows_.reset();
  if (collection_.answer_lookup(call)) {
    lookup_rows_ = 1;
    return;
  }
  static_cast<void>(collection_.log());  // refuses options that cannot be read
  constexpr std::array kOperators{"=", "<", "<=", ">", ">="};
  std::string sql = fmt::format("{}{} WHERE 1", select_, collection_.rows_table());
  std::vector<Value> parameters;
  for (const Constraint& constraint : call.constraints) {
    const Column& column = call.columns[constraint.column];
    if (const auto ids = ids_with(constraint)) {
      sql += fmt::format(" AND id IN ({})", fmt::join(*ids, ","));
      continue;
    }
    sql += fmt::format(" AND {} {} ?", column.name, kOperators.at(constraint.comparison));
    parameters.emplace_back(constraint.values[0].raw());
  }
  const OrderTerm order = call.order.empty() ? OrderTerm{0, false} : call.order[0];
  sql += fmt::format(" ORDER BY {}{}", call.columns[order.column].name, order.descending ? " DESC" : "");
  if (sql != sql_) rows_ = collection_.connection().db().prepare(sql);
  sql_ = std::move(sql);
  rows_.reset();
  for (size_t i = 0; i < parameters.size(); ++i) rows_.bind(static_cast<int>(i + 1), parameters[i]);
}

void RowsCursor::column(int column, Result result) {
  if (!lookup_rows_ && column < rows_.column_count() && (column == 0 || !result.unwanted()))
    give(rows_, column, result);
}

}  // namespace kindb::sql
