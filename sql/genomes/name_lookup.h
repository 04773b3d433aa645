// Which genomes a comparison with `name` can match. SQLite checks each row again, so more do no harm.
//
// SQLite does not tell a virtual table all that decides such a comparison. A number equals '007' if it came from a
// numeric column, and a subquery's list brings its own collation.
#pragma once

#include <map>

#include "sql/genomes/table.h"

namespace kindb::sql {

// Whether a name can meet the constraint only by being its one value, byte for byte.
[[nodiscard]] bool is_exact(const Constraint& on_name);

// Equal for names that any of SQLite's own collations takes as equal.
[[nodiscard]] std::string collation_key(std::string_view name);

// Lasts for one statement. Borrows the table.
class NameLookup {
 public:
  explicit NameLookup(GenomeTable& table) : table_(table) {}

  // In no order, and perhaps repeated.
  [[nodiscard]] std::vector<int64_t> ids_for(const Constraint& on_name);

 private:
  using Prefixes = std::map<std::string, bool>;

  void add_equal_numbers(double number, std::vector<int64_t>& ids);
  void add_spellings(std::string_view name, Prefixes& probed, std::vector<int64_t>& ids);
  [[nodiscard]] bool starts_a_name(const std::string& prefix, Prefixes& probed);

  GenomeTable& table_;
  std::vector<std::pair<double, int64_t>> numbers_;  // each name that may read as one, and its id, ascending
  std::optional<int64_t> changes_when_read_;
};

}  // namespace kindb::sql
