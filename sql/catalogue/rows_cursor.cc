#include "sql/catalogue/rows_cursor.h"

#include <fmt/ranges.h>

namespace kindb::sql {

void RowsCursor::start(const Call& call) {
  lookup_rows_.reset();
  collection_.catalogue().revalidate();
  if (call.pointer != nullptr) {
    *static_cast<std::shared_ptr<Collection>*>(call.pointer) = collection_.shared_from_this();
    lookup_rows_ = 1;
    return;
  }
  static_cast<void>(collection_.log());  // refuses options that cannot be read
  std::string sql = collection_.select_rows() + " WHERE 1";
  std::vector<Value> parameters;
  for (const Constraint& constraint : call.constraints) {
    const Column& column = call.columns[constraint.column];
    if (const auto ids = ids_with(column.name, constraint)) {
      sql += fmt::format(" AND id IN ({})", fmt::join(*ids, ","));
      continue;
    }
    sql += fmt::format(" AND {} {} ?", column.name, Constraint::kSymbols[constraint.comparison]);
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
    give(collection_.columns()[column].name, rows_[0].integer(), rows_[column], result);
}

}  // namespace kindb::sql
