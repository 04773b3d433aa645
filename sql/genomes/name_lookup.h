// Which genomes a comparison with `name` can match. SQLite checks each row again, so more do no harm.
//
// A number equals '007' if it came from a numeric column, and SQLite does not tell a virtual table whether it did.
#pragma once

#include "sql/genomes/table.h"

namespace kindb::sql {

// Lasts for one statement. Borrows the table.
class NameLookup {
 public:
  explicit NameLookup(GenomeTable& table) : table_(table) {}

  // In no order, and perhaps repeated.
  [[nodiscard]] std::vector<int64_t> ids_for(const Constraint& on_name);

 private:
  void add_equal_numbers(double number, std::vector<int64_t>& ids);

  GenomeTable& table_;
  std::vector<std::pair<double, int64_t>> numbers_;  // each name that may read as one, and its id, ascending
  std::optional<int64_t> changes_when_read_;
};

}  // namespace kindb::sql
