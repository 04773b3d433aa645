// SELECT on a genomes table: a query of its shadow table, which reads the store only for the `sketch` column.
#include <fmt/core.h>

#include <array>

#include "sql/genomes/table.h"

namespace kindb::sql {
namespace {

class GenomeCursor final : public Cursor {
 public:
  explicit GenomeCursor(GenomeTable& table) : table_(table) {}

  void start(const Call& call) override {
    lookup_rows_.reset();
    if (table_.answer_lookup(call)) {
      lookup_rows_ = 1;
      return;
    }
    static_cast<void>(table_.genome_options());
    constexpr std::array kOperators{"=", "<", "<=", ">", ">="};
    const auto column_name = [&](int column) { return call.columns[column].name; };
    std::string sql = GenomeTable::kSelectRows + table_.rows_table() + " WHERE 1";
    std::vector<Value> parameters;
    for (const Constraint& constraint : call.constraints) {
      // How a number compares with a name depends on where the number came from, which only SQLite knows.
      if (constraint.column == GenomeTable::kName && constraint.values[0].type() != Value::Type::kText) continue;
      sql += fmt::format(" AND {} {} ?", column_name(constraint.column), kOperators.at(constraint.comparison));
      parameters.emplace_back(constraint.values[0].raw());
    }
    const OrderTerm order = call.order.empty() ? OrderTerm{GenomeTable::kId, false} : call.order[0];
    sql += fmt::format(" ORDER BY {}{}", column_name(order.column), order.descending ? " DESC" : "");
    if (sql != sql_) rows_ = table_.connection().db().prepare(sql);
    sql_ = std::move(sql);
    rows_.reset();
    for (size_t i = 0; i < parameters.size(); ++i) rows_.bind(static_cast<int>(i + 1), parameters[i]);
  }

  bool next() override { return lookup_rows_ ? (*lookup_rows_)-- > 0 : rows_.step(); }

  void column(int column, Result result) override {
    if (lookup_rows_ || column > GenomeTable::kFileStamp || (column != GenomeTable::kId && result.unwanted())) return;
    if (column == GenomeTable::kSketch)
      return result.set(Bytes(to_blob(table_.sketch_of(rows_[GenomeTable::kId].integer()))));
    result.set(rows_[column]);
  }

  [[nodiscard]] std::optional<int64_t> row_key() const override {
    return lookup_rows_ ? 0 : rows_[GenomeTable::kId].integer();
  }

 private:
  GenomeTable& table_;
  std::optional<int> lookup_rows_;
  std::string sql_;
  Statement rows_;
};

}  // namespace

std::unique_ptr<Cursor> make_genome_cursor(GenomeTable& table) { return std::make_unique<GenomeCursor>(table); }

}  // namespace kindb::sql
