#include "sql/genomes/name_lookup.h"

#include <algorithm>

namespace kindb::sql {

bool is_exact(const Constraint& on_name) { return !on_name.is_list && on_name.values[0].type() == Value::Type::kText; }

std::string collation_key(std::string_view name) { return lower_case(name.substr(0, name.find_last_not_of(' ') + 1)); }

std::vector<int64_t> NameLookup::ids_for(const Constraint& on_name) {
  std::vector<int64_t> ids;
  Prefixes probed;
  for (const Value& value : on_name.values) {
    if (value.type() == Value::Type::kBlob) continue;
    if (value.type() != Value::Type::kText) add_equal_numbers(value.real(), ids);
    if (on_name.is_list) {
      add_spellings(value.text(), probed, ids);
    } else if (const auto id = table_.id_of(value.text())) {
      ids.push_back(*id);
    }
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

// The index is by bytes, so each letter's two cases are tried in turn, and only prefixes that exist are followed.
void NameLookup::add_spellings(std::string_view name, Prefixes& probed, std::vector<int64_t>& ids) {
  std::vector<std::string> prefixes{""};
  for (const char letter : collation_key(name)) {
    for (std::string& prefix : prefixes) prefix += letter;
    if (letter < 'a' || letter > 'z') continue;
    for (size_t at = prefixes.size(); at-- > 0;) {
      prefixes.push_back(prefixes[at]);
      prefixes.back().back() += 'A' - 'a';
    }
    std::erase_if(prefixes, [&](const std::string& prefix) { return !starts_a_name(prefix, probed); });
  }
  // An exclamation mark follows the space, so the range takes in trailing spaces.
  const std::string sql = "SELECT id FROM " + table_.rows_table() + " WHERE name >= ?1 AND name < ?1 || ' !'";
  for (const std::string& spelling : prefixes)
    table_.sql().for_each(sql, [&](const Statement& row) { ids.push_back(row[0].integer()); }, spelling);
}

bool NameLookup::starts_a_name(const std::string& prefix, Prefixes& probed) {
  const auto [known, is_new] = probed.try_emplace(prefix, false);
  if (is_new) {
    table_.sql().for_each(
        "SELECT name FROM " + table_.rows_table() + " WHERE name >= ? ORDER BY name LIMIT 1",
        [&starts = known->second, &prefix](const Statement& row) { starts = row[0].text().starts_with(prefix); },
        prefix);
  }
  return known->second;
}

}  // namespace kindb::sql
