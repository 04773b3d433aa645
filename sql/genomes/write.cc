// INSERT and UPDATE on a genomes table. A statement that changes one row is not undone if it fails, so a change is
// checked whole before any of it is made.
#include <fmt/core.h>

#include "sql/genomes/table.h"
#include "storage/error.h"

namespace kindb::sql {
namespace {

class RowChange {
 public:
  RowChange(GenomeTable& table, std::optional<int64_t> old_id, std::span<const Value> columns)
      : table_(table), old_id_(old_id), columns_(columns), rows_(table.rows_table()) {}

  // False if the row to update has gone, replaced by an earlier row of the same statement.
  bool read_old_row() {
    bool found = false;
    const auto read = [&](const Statement& row) {
      found = true;
      for (int column = GenomeTable::kName; column <= GenomeTable::kFileStamp; ++column)
        old_.at(column) = OwnedValue(row[column]);
    };
    table_.sql().for_each(GenomeTable::kSelectRows + rows_ + " WHERE id = ?", read, *old_id_);
    return found;
  }

  void check(Table::OnConflict on_conflict) {
    const Value id = columns_[GenomeTable::kId];
    id_ = id.is_null() && !old_id_ ? std::nullopt : id.as_whole_number();
    if (!id_ && (old_id_ || !id.is_null())) refuse(fmt::format("{}.id must be a whole number", table_.name()));
    if (now(GenomeTable::kName).text().empty())
      refuse(fmt::format("NOT NULL constraint failed: {}.name may be neither NULL nor empty", table_.name()));
    name_ = now(GenomeTable::kName).text();
    read_sketch();
    check_derived_columns();
    const auto same_name = table_.id_of(name_);
    const auto same_id = id_ ? table_.sql().integer("SELECT id FROM " + rows_ + " WHERE id = ?", *id_) : std::nullopt;
    for (const auto other : {same_name, same_id}) {
      if (!other || other == old_id_) continue;
      if (on_conflict != Table::OnConflict::kReplace) refuse_duplicate(*other, other == same_name);
      replaced_.insert(*other);
    }
  }

  int64_t apply() {
    RecordLog& log = table_.log();
    if (!sketch_ || is_stored_already()) {
      log.prepare_change();
      remove_replaced();
      table_.sql().run("UPDATE " + rows_ + " SET name = ?, path = ?, file_stamp = ? WHERE id = ?", name_,
                       now(GenomeTable::kPath), now(GenomeTable::kFileStamp), *old_id_);
      return *old_id_;
    }
    const int64_t record = log.prepare_append();
    if (old_id_) replaced_.insert(*old_id_);
    remove_replaced();
    // The stamp vouches for the sketch that came with it, and for no later one.
    const bool stale = new_sketch_ && now(GenomeTable::kFileStamp).text() == old_[GenomeTable::kFileStamp].text();
    const Value stamp = stale ? Value() : now(GenomeTable::kFileStamp);
    const SequenceStats& stats = sketch_->stats;
    table_.sql().run("INSERT INTO " + rows_ + " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     id_ ? columns_[GenomeTable::kId] : Value(), record, name_, now(GenomeTable::kPath), stamp,
                     stats.bases, stats.contigs, stats.acgt, stats.gc, kmers_);
    const int64_t id = table_.connection().db().last_rowid();
    log.append({record, id}, std::as_bytes(std::span(sketch_->scores)));
    if (sketch_->empty()) table_.connection().warn(fmt::format("{} has no k-mers, and will match nothing", name_));
    return id;
  }

 private:
  [[nodiscard]] Value now(int column) const {
    return columns_[column].unchanged() ? Value(old_.at(column).raw()) : columns_[column];
  }

  [[noreturn]] static void refuse(const std::string& message) { throw SqlError(SqlError::kConstraint, message); }

  [[noreturn]] void refuse_duplicate(int64_t other, bool by_name) const {
    std::string message = fmt::format("UNIQUE constraint failed: {}.{}", table_.name(), by_name ? "name" : "id");
    if (by_name) {
      const OwnedValue path = table_.connection().db().value("SELECT path FROM " + rows_ + " WHERE id = ?", other);
      const std::string_view new_path = now(GenomeTable::kPath).text();
      message += ": " + (path.is_null() || new_path.empty() || path.text() == new_path
                             ? quote_text(name_) + " is already there"
                             : name_clash(name_, path.text(), new_path));
    }
    refuse(message);
  }

  // A record holds its row's id, so a new id needs a new record too.
  void read_sketch() {
    const Value given = columns_[GenomeTable::kSketch];
    new_sketch_ = !given.unchanged();
    if (new_sketch_ && given.is_null()) {
      refuse(fmt::format("NOT NULL constraint failed: {0}.sketch; insert from sketch_files(source, {1})", table_.name(),
                         quote_text(table_.name())));
    }
    if (new_sketch_) {
      sketch_ = sketch_from_blob(given.blob());
      if (sketch_->params != table_.params())
        require_same(sketch_->params, "the sketch of " + name_, table_.params(), "table " + table_.name());
    } else if (id_ != old_id_) {
      sketch_ = table_.sketch_of(*old_id_);
    }
    if (sketch_) kmers_ = rounded_kmers(*sketch_);
  }

  // UPDATE ... FROM passes every column, changed or not. A damaged sketch differs from any, and can be replaced.
  [[nodiscard]] bool is_stored_already() const {
    try {
      return old_id_ && id_ == old_id_ && table_.sketch_of(*old_id_) == *sketch_;
    } catch (const storage::StoreError&) {
      return false;
    }
  }

  // They may be given, as when rows are copied between tables, but not made to disagree with the sketch.
  void check_derived_columns() const {
    const SequenceStats stats = sketch_ ? sketch_->stats : SequenceStats();
    const auto check_one = [&](int column, std::string_view name, std::optional<double> derived) {
      const Value given = columns_[column];
      if (given.unchanged() || given.as_number() == old_.at(column).as_number() ||
          (sketch_ && given.as_number() == derived))
        return;
      throw InputError(
          fmt::format("{}.{} comes from the sketch and cannot be set; keep other figures in a table of your own",
                      table_.name(), name));
    };
    check_one(GenomeTable::kBases, "bases", stats.bases);
    check_one(GenomeTable::kContigs, "contigs", stats.contigs);
    check_one(GenomeTable::kGc, "gc", stats.gc_fraction());
    check_one(GenomeTable::kKmers, "kmers", kmers_);
  }

  void remove_replaced() {
    for (const int64_t id : replaced_) table_.remove(id);
  }

  GenomeTable& table_;
  std::optional<int64_t> old_id_;
  std::span<const Value> columns_;
  const std::string& rows_;
  std::array<OwnedValue, GenomeTable::kFileStamp + 1> old_;
  std::optional<int64_t> id_;
  std::string name_;
  bool new_sketch_ = false;
  std::optional<Sketch> sketch_;  // if a record is to be written
  int64_t kmers_ = 0;
  std::set<int64_t> replaced_;
};

}  // namespace

int64_t GenomeTable::write(std::optional<int64_t> old_id, std::span<const Value> columns, OnConflict on_conflict) {
  RowChange change(*this, old_id, columns);
  if (old_id && !change.read_old_row()) return *old_id;
  change.check(on_conflict);
  return change.apply();
}

}  // namespace kindb::sql
