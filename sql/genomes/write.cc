// INSERT, UPDATE and DELETE on a genomes table.
#include <fmt/format.h>

#include "sql/catalogue/row_change.h"
#include "sql/genomes/stored_sequences.h"
#include "sql/genomes/table.h"
#include "storage/error.h"

namespace kindb::sql {
namespace {

// The sketch for the row's new record, if it needs one. A record holds its row's id, so a new id needs a new record.
std::optional<Sketch> sketch_to_store(GenomeTable& table, const RowChange& change) {
  if (!change.sets("sketch"))
    return change.id != change.old_id ? std::optional(table.sketch_of(*change.old_id)) : std::nullopt;
  if (change["sketch"].is_null()) {
    throw SqlError(SqlError::kConstraint,
                   fmt::format("NOT NULL constraint failed: {0}.sketch; insert from sketch_files(source, {1})",
                               table.name(), quote_text(table.name())));
  }
  Sketch sketch = sketch_from_blob(change["sketch"].blob());
  if (sketch.params != table.params())
    require_same(sketch.params, fmt::format("the sketch of {}", change["name"].text()), table.params(),
                 "table " + table.name());
  return sketch;
}

// They may be given, as when rows are copied between tables, but may not disagree with the sketch.
void check_derived_columns(const GenomeTable& table, const RowChange& change, const std::optional<Sketch>& sketch,
                           int64_t kmers) {
  const SequenceStats stats = sketch ? sketch->stats : SequenceStats();
  const auto check = [&](std::string_view column, std::optional<double> derived) {
    const std::optional<double> given = change[column].as_number();
    if (given == change.old(column).as_number() || (sketch && given == derived)) return;
    throw InputError(
        fmt::format("{}.{} comes from the sketch and cannot be set; keep other figures in a table of your own",
                    table.name(), column));
  };
  check("bases", stats.bases);
  check("contigs", stats.contigs);
  check("gc", stats.gc_fraction());
  check("kmers", kmers);
  // UPDATE ... FROM passes every column, so only an accession that is found nowhere is surely set by hand.
  if (const std::string_view accession = change["accession"].text();
      change.sets("accession") &&
      fmt::format("{} {} {}", change["name"].text(), change["path"].text(), change.old("accession").text())
              .find(accession) == std::string::npos)
    throw InputError(fmt::format("{}.accession comes from the name or path and cannot be set", table.name()));
}

std::string describe_clash(GenomeTable& table, const RowChange& change, int64_t other) {
  const OwnedValue path =
      table.connection().db().value("SELECT path FROM " + table.rows_table() + " WHERE id = ?", other);
  const std::string_view new_path = change["path"].text();
  const std::string name(change["name"].text());
  if (path.is_null() || new_path.empty() || path.text() == new_path) return quote_text(name) + " is already there";
  return name_clash(name, path.text(), new_path);
}

// UPDATE ... FROM passes every column, changed or not. A damaged sketch differs from any other, so it can be replaced.
bool is_stored_already(GenomeTable& table, const RowChange& change, const Sketch& sketch) {
  try {
    return change.old_id && change.id == change.old_id && table.sketch_of(*change.old_id) == sketch;
  } catch (const storage::StoreError&) {
    return false;
  }
}

// A genome that only gets a new id keeps its stored sequence.
std::vector<std::byte> sequence_to_keep(GenomeTable& table, const RowChange& change, const Sketch& sketch) {
  if (!change.old_id || change.id == change.old_id) return {};
  StoredSequences stored(table);
  if (!stored.has(*change.old_id) || table.sketch_of(*change.old_id) != sketch) return {};
  return stored.read(*change.old_id);
}

}  // namespace

int64_t GenomeTable::apply(RowChange& change) {
  const std::string genome(change["name"].text());
  if (genome.empty()) {
    throw SqlError(SqlError::kConstraint,
                   fmt::format("NOT NULL constraint failed: {}.name may be neither NULL nor empty", name()));
  }
  const std::optional<Sketch> sketch = sketch_to_store(*this, change);
  const int64_t kmers = sketch ? rounded_kmers(*sketch) : 0;
  check_derived_columns(*this, change, sketch, kmers);
  if (const auto other = id_of(genome); other && other != change.old_id)
    change.displace(*other, "name", ": " + describe_clash(*this, change, *other));
  if (!sketch || is_stored_already(*this, change, *sketch))
    return change.update_in_place("name = ?, path = ?, file_stamp = ?", genome, change["path"], change["file_stamp"]);

  // A stamp vouches for the sketch that came with it, and for no later one.
  const bool stale = change.sets("sketch") && change["file_stamp"].text() == change.old("file_stamp").text();
  const SequenceStats& stats = sketch->stats;
  const std::vector<std::byte> sequence = sequence_to_keep(*this, change, *sketch);
  const int64_t id =
      change.store(std::as_bytes(std::span(sketch->scores)), genome, change["path"],
                   stale ? Value() : change["file_stamp"], stats.bases, stats.contigs, stats.acgt, stats.gc, kmers);
  if (!sequence.empty()) StoredSequences(*this).write(id, sequence);
  if (sketch->empty()) connection().warn(fmt::format("{} has no k-mers, and will match nothing", genome));
  return id;
}

void GenomeTable::remove(int64_t id) {
  CollectionOf::remove(id);
  StoredSequences(*this).remove(id);
}

void GenomeTable::destroy() {
  StoredSequences(*this).remove_all();
  CollectionOf::destroy();
}

}  // namespace kindb::sql
