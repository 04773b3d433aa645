#include "sql/genomes/name_lookup.h"

#include <algorithm>

namespace kindb::sql {

std::vector<int64_t> NameLookup::ids_for(const Constraint& on_name) {
  std::vector<int64_t> ids;
  for (const Value& value : on_name.values) {
    if (value.type() == Value::Type::kBlob) continue;
    if (value.type() != Value::Type::kText) add_equal_numbers(value.real(), ids);
    if (const auto id = table_.id_of(value.text())) ids.push_back(*id);
  }
  return ids;
}

void NameLookup::add_equal_numbers(double number, std::vector<int64_t>& ids) {
  const auto changes = table_.sql().integer("SELECT total_changes()");
  if (std::exchange(changes_when_read_, changes) != changes) {
    numbers_.clear();
    // Digits, signs, points and spaces all sort before a colon.
    table_.sql().for_each("SELECT CAST(name AS REAL), id FROM " + table_.rows_table() + " WHERE name < ':'",
                          [&](const Statement& row) { numbers_.emplace_back(row[0].real(), row[1].integer()); });
    std::ranges::sort(numbers_);
  }
  // An integer beyond 53 bits and its digits may round differently.
  const auto [low, high] = std::minmax({number * (1 - 1e-15), number * (1 + 1e-15)});
  for (auto at = std::ranges::lower_bound(numbers_, std::pair{low, INT64_MIN});
       at != numbers_.end() && at->first <= high; ++at)
    ids.push_back(at->second);
}

}  // namespace kindb::sql
