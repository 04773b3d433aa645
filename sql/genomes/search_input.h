#pragma once

#include "sql/genomes/name_lookup.h"

namespace kindb::sql {

using Ordinals = std::vector<uint32_t>;

// The queries or the references of a search: sketches in order of id, and their names.
class SearchInput {
 public:
  // A table's genomes or, if `among` is not NULL, those of them that this table or view lists.
  SearchInput(Connection& connection, std::string_view table, Value among = {});
  // Loose sketches, numbered from 1. `names` may be empty.
  SearchInput(std::span<const Sketch> sketches, const SketchParams& params, std::vector<std::string> names);

  [[nodiscard]] const std::shared_ptr<const RowSet>& rows() const { return snapshot_->rows; }
  [[nodiscard]] const std::vector<int64_t>& ids() const { return snapshot_->ids; }
  // Null if the sketches are loose.
  [[nodiscard]] GenomeTable* table() const { return table_ ? &**table_ : nullptr; }
  // Whether the table still holds exactly these sketches.
  [[nodiscard]] bool is_current() const { return !table_ || (*table_)->snapshot() == whole_table_; }

  // Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> name(uint32_t ordinal);

  // The rows that can meet a constraint on their id, or on their name, ascending. Nothing if that may be any.
  [[nodiscard]] std::optional<Ordinals> matching_id(const Constraint& constraint) const;
  [[nodiscard]] std::optional<Ordinals> matching_name(const Constraint& constraint);

  // The rows that a table or view lists in its `id` or `name` column, ascending.
  [[nodiscard]] Ordinals listed_in(std::string_view table_or_view);
  // Visits those of `rows` whose first column, `name` or `id`, is one of these genomes', and warns of those that the
  // table lacks. A genome may be named by its file. Only for a table.
  void for_each_listed(std::string_view table_or_view, Statement rows,
                       const std::function<void(uint32_t ordinal, const Statement& row)>& visit);

 private:
  [[nodiscard]] std::optional<uint32_t> find_id(Value id) const;
  [[nodiscard]] std::optional<int64_t> id_named(std::string_view name_or_file) const;

  std::optional<OpenGenomes> table_;
  std::shared_ptr<const GenomeSnapshot> whole_table_;
  std::shared_ptr<const GenomeSnapshot> snapshot_;
  std::optional<NameLookup> lookup_;  // in that table
  std::vector<std::string> names_;    // for a table, filled as they are asked for once many have been
  std::pair<uint32_t, std::optional<std::string>> last_name_{RowSet::kAbsent, std::nullopt};
  size_t lookups_ = 0;
};

}  // namespace kindb::sql
