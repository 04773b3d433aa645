// INSERT and UPDATE on a receptors table. A statement that changes one row is not undone if it fails, so a change is
// checked whole before any of it is made.
#include <fmt/core.h>

#include "sql/receptors/load.h"
#include "sql/receptors/segments.h"
#include "sql/receptors/table.h"

namespace kindb::sql {

void ReceptorTable::require_short_names(const Receptor& receptor) const {
  if (std::max({receptor.repertoire.size(), receptor.v.size(), receptor.j.size(), receptor.locus.size()}) >
      kLongestReceptorName)
    throw SqlError(SqlError::kConstraint,
                   fmt::format("{}.repertoire, v, j and locus take at most {} bytes", name(), kLongestReceptorName));
}

int64_t ReceptorTable::write(std::optional<int64_t> old_id, std::span<const Value> columns, OnConflict on_conflict) {
  if (void* bulk = columns[kColumnCount].pointer(ReceptorLoad::kPointerTag))
    return load(*static_cast<ReceptorLoad*>(bulk));
  const auto refuse = [&](std::string_view column, std::string_view cause) {
    throw SqlError(SqlError::kConstraint, fmt::format("{}.{} {}", name(), column, cause));
  };
  std::array<OwnedValue, kColumnCount> old;
  if (old_id) {
    const auto read = [&](const Statement& row) {
      for (int column = 0; column < kColumnCount; ++column) old.at(column) = OwnedValue(row[column]);
    };
    sql().for_each(kSelectRows + rows_table() + " WHERE id = ?", read, *old_id);
    if (old[kId].is_null()) return *old_id;  // replaced by an earlier row of the same statement
  }
  const auto now = [&](int column) {
    return columns[column].unchanged() ? Value(old.at(column).raw()) : columns[column];
  };

  const std::optional<int64_t> id = columns[kId].as_whole_number();
  if (!id && (old_id || !columns[kId].is_null())) refuse("id", "must be a whole number");
  const std::optional<int64_t> count = now(kCount).is_null() ? 1 : now(kCount).as_whole_number();
  if (!count || *count < 0 || *count > 1'000'000'000'000'000) refuse("count", "must be a whole number from 0 to 10^15");
  if (now(kCdr3).is_null()) refuse("cdr3", "may not be NULL");
  std::string cdr3;
  try {
    fold_cdr3(now(kCdr3).text(), cdr3);
  } catch (const InputError& error) {
    refuse("cdr3:", error.what());
  }
  const Receptor receptor{now(kRepertoire).text(),          cdr3,  now(kV).text(), now(kJ).text(),
                          stored_locus(now(kLocus).text()), *count};
  require_short_names(receptor);
  const bool taken = id && id != old_id && sql().integer("SELECT id FROM " + rows_table() + " WHERE id = ?", *id);
  if (taken && on_conflict != OnConflict::kReplace)
    throw SqlError(SqlError::kConstraint, fmt::format("UNIQUE constraint failed: {}.id", name()));
  std::vector<std::byte> bytes;
  encode_receptor(receptor, bytes);

  const int64_t record = log().prepare_append();
  if (taken) remove(*id);
  if (old_id) remove(*old_id);
  if (insert_sql_.empty())
    insert_sql_ = "INSERT INTO " + rows_table() + " VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?)";
  sql().run(insert_sql_, id ? columns[kId] : Value(), record, now(kRepertoire), cdr3, now(kV), now(kJ), *count,
            receptor.locus, now(kCell), now(kExtra));
  const int64_t new_id = connection().db().last_rowid();
  log().append({record, new_id}, bytes);
  return new_id;
}

}  // namespace kindb::sql
