#include "sql/genomes/search_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/io/sources.h"
#include "engine/search/request.h"

namespace kindb::sql {
namespace {

Ordinals sorted_once_each(Ordinals ordinals) {
  std::ranges::sort(ordinals);
  ordinals.erase(std::ranges::unique(ordinals).begin(), ordinals.end());
  return ordinals;
}

}  // namespace

SearchInput::SearchInput(Connection& connection, std::string_view table, Value among)
    : table_(std::in_place, connection, table),
      whole_table_((*table_)->snapshot()),
      snapshot_(whole_table_),
      lookup_(**table_) {
  if (among.is_null()) return;
  const Ordinals listed = listed_in(among.text());
  auto subset = std::make_shared<GenomeSnapshot>();
  subset->rows = rows()->subset(listed);
  for (const uint32_t ordinal : listed) subset->ids.push_back(ids()[ordinal]);
  snapshot_ = std::move(subset);
}

SearchInput::SearchInput(std::span<const Sketch> sketches, const SketchParams& params, std::vector<std::string> names)
    : names_(std::move(names)) {
  std::vector<int64_t> ids(sketches.size());
  std::iota(ids.begin(), ids.end(), 1);
  snapshot_ = std::make_shared<GenomeSnapshot>(GenomeSnapshot{RowSet::copy_of(params, sketches), std::move(ids)});
}

std::optional<std::string_view> SearchInput::name(uint32_t ordinal) {
  if (ordinal < names_.size() && !names_[ordinal].empty()) return names_[ordinal];
  if (!table_) return std::nullopt;
  if (last_name_.first != ordinal) {
    last_name_ = {ordinal, (*table_)->name_of(ids()[ordinal])};
    // Reading every name in order costs about as much as looking up an eighth of them.
    if (++lookups_ == ids().size() / 8 + 16) {
      names_.resize(ids().size());
      uint32_t at = 0;
      const auto keep = [&](const Statement& row) {
        while (at < ids().size() && ids()[at] < row[0].integer()) ++at;
        if (at < ids().size() && ids()[at] == row[0].integer()) names_[at] = row[1].text();
      };
      (*table_)->sql().for_each("SELECT id, name FROM " + (*table_)->rows_table() + " ORDER BY id", keep);
    }
  }
  return last_name_.second;
}

std::optional<Ordinals> SearchInput::matching_id(const Constraint& constraint) const {
  if (constraint.comparison == Constraint::kEqual) {
    Ordinals ordinals;
    for (const Value& value : constraint.values) {
      if (const auto ordinal = find_id(value)) ordinals.push_back(*ordinal);
    }
    return sorted_once_each(std::move(ordinals));
  }
  const std::optional<double> bound = constraint.values[0].as_number();
  if (!bound) return std::nullopt;
  // Both ends are kept, which is also safe where a double cannot hold the id.
  const auto as_double = [](int64_t id) { return static_cast<double>(id); };
  const auto [first, last] = std::ranges::equal_range(ids(), *bound, {}, as_double);
  const bool upper = constraint.comparison == Constraint::kLess || constraint.comparison == Constraint::kAtMost;
  return ordinals_in({static_cast<uint32_t>(upper ? 0 : first - ids().begin()),
                      static_cast<uint32_t>((upper ? last : ids().end()) - ids().begin())});
}

std::optional<uint32_t> SearchInput::find_id(Value id) const {
  const std::optional<int64_t> number = id.as_whole_number();
  return number ? snapshot_->ordinal_of(*number) : std::nullopt;
}

std::optional<int64_t> SearchInput::id_named(std::string_view name_or_file) const {
  const std::optional<int64_t> id = table()->id_of(name_or_file);
  return id ? id : table()->id_of(name_from_file(std::string(name_or_file)));
}

std::optional<Ordinals> SearchInput::matching_name(const Constraint& constraint) {
  Ordinals ordinals;
  if (lookup_) {
    for (const int64_t id : lookup_->ids_for(constraint)) {
      if (const auto ordinal = snapshot_->ordinal_of(id)) ordinals.push_back(*ordinal);
    }
    return sorted_once_each(std::move(ordinals));
  }
  std::set<std::string> wanted;
  for (const Value& value : constraint.values) {
    if (value.type() != Value::Type::kText) return std::nullopt;
    wanted.emplace(value.text());
  }
  for (uint32_t ordinal = 0; ordinal < names_.size(); ++ordinal) {
    if (wanted.contains(names_[ordinal])) ordinals.push_back(ordinal);
  }
  return ordinals;
}

// A user's own table often has an `id` that is not the genome's, so `name` wins if there are both.
Ordinals SearchInput::listed_in(std::string_view table_or_view) {
  const Database db = (*table_)->connection().db();
  const std::string source = resolve_table((*table_)->connection(), table_or_view);
  const std::set<std::string> columns = columns_of(db, source);
  const bool by_name = columns.contains("name");
  if (!by_name && !columns.contains("id"))
    throw InputError(fmt::format("{} needs a column called `name` or `id`", table_or_view));
  Ordinals ordinals;
  for_each_listed(table_or_view, db.prepare(fmt::format("SELECT {0} AS {0} FROM {1}", by_name ? "name" : "id", source)),
                  [&](uint32_t ordinal, const Statement&) { ordinals.push_back(ordinal); });
  return sorted_once_each(std::move(ordinals));
}

void SearchInput::for_each_listed(std::string_view table_or_view, Statement rows,
                                  const std::function<void(uint32_t ordinal, const Statement& row)>& visit) {
  const std::string key(rows.column_name(0));
  size_t listed = 0, unknown = 0;
  std::string example;
  while (rows.step()) {
    if (rows[0].is_null()) continue;
    ++listed;
    const std::optional<int64_t> id = key == "name" ? id_named(rows[0].text()) : rows[0].as_whole_number();
    if (id && whole_table_->ordinal_of(*id)) {
      if (const auto ordinal = snapshot_->ordinal_of(*id)) visit(*ordinal, rows);
    } else if (unknown++ == 0) {
      example = rows[0].text();
    }
  }
  if (unknown == 0) return;
  table()->connection().warn(fmt::format("{} has no genome for {} of the {} {}s in {}, such as '{}'", table()->name(),
                                         unknown, listed, key, table_or_view, example));
}

}  // namespace kindb::sql
