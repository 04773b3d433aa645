#pragma once

#include "sql/catalogue/collection.h"

namespace kindb::sql {

// SELECT on a collection: a query of its shadow table.
class RowsCursor : public Cursor {
 public:
  // `select` gives the relation's columns, less kHandleColumn, and ends with "FROM ".
  RowsCursor(Collection& collection, std::string_view select) : collection_(collection), select_(select) {}

  void start(const Call& call) override;
  bool next() override { return lookup_rows_ ? (*lookup_rows_)-- > 0 : rows_.step(); }
  void column(int column, Result result) final;
  [[nodiscard]] std::optional<int64_t> row_key() const final { return lookup_rows_ ? 0 : rows_[0].integer(); }

 protected:
  // The rows that can meet a constraint that the shadow table cannot apply: a list, a number compared with text, or one
  // on a column that it does not index. More rows do no harm.
  virtual std::optional<std::vector<int64_t>> ids_with(const Constraint& /*constraint*/) { return std::nullopt; }
  virtual void give(const Statement& row, int column, Result result) { result.set(row[column]); }

 private:
  Collection& collection_;
  std::string_view select_;
  std::optional<int> lookup_rows_;
  std::string sql_;
  Statement rows_;
};

}  // namespace kindb::sql
