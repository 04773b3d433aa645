#include "sql/genomes/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "sql/catalogue/rows_cursor.h"
#include "sql/genomes/name_lookup.h"
#include "sql/genomes/segments.h"

namespace kindb::sql {
namespace {

// Of a genome's path and name, with a newline between: the accession in its name, or else in that of its file or
// folder.
std::optional<std::string_view> accession_of(std::string_view path_and_name) {
  const size_t file = path_and_name.rfind('/', path_and_name.find('\n'));
  const size_t folder = file == std::string_view::npos || file == 0 ? 0 : path_and_name.rfind('/', file - 1) + 1;
  const std::string_view accession = accession_in(path_and_name.substr(folder));
  return accession.empty() ? std::nullopt : std::optional(accession);
}

// It reads the store only for the `sketch` column.
class GenomeCursor final : public RowsCursor {
 public:
  explicit GenomeCursor(GenomeTable& table) : RowsCursor(table), table_(table), names_(table) {}

 private:
  std::optional<std::vector<int64_t>> ids_with(std::string_view column, const Constraint& constraint) override {
    const bool exact = !constraint.is_list && constraint.values[0].type() == Value::Type::kText;
    if (column != "name" || exact) return std::nullopt;
    return names_.ids_for(constraint);
  }

  void give(std::string_view column, int64_t id, Value selected, Result result) override {
    if (column == "accession") return result.set(accession_of(selected.text()));
    column == "sketch" ? result.set(Bytes(to_blob(table_.sketch_of(id)))) : result.set(selected);
  }

  GenomeTable& table_;
  NameLookup names_;
};

}  // namespace

std::optional<uint32_t> GenomeSnapshot::ordinal_of(int64_t id) const {
  const auto found = std::ranges::lower_bound(ids, id);
  return found != ids.end() && *found == id ? std::optional<uint32_t>(found - ids.begin()) : std::nullopt;
}

int64_t rounded_kmers(const Sketch& sketch, Estimator estimator) {
  return std::llround(std::min(estimate_kmers(sketch, estimator), 9e18));
}

Options GenomeTable::settle(const Options& typed) { return GenomeOptions::from_typed(typed, connection()).to_stored(); }

const GenomeOptions& GenomeTable::genome_options() {
  if (!genome_options_) {
    Options stored = options();
    stored.erase("collection");
    const GenomeOptions read = GenomeOptions::from_stored(stored);
    if (read.to_stored() != stored) catalogue().throw_damaged(fmt::format("{}_config is incomplete", name()));
    genome_options_ = read;
  }
  return *genome_options_;
}

std::shared_ptr<const SegmentFormat> GenomeTable::make_format() { return genome_format(genome_options()); }

std::string GenomeTable::describe() {
  return fmt::format("{}, index={}", kindb::describe(params()), options().at("index"));
}

std::unique_ptr<Cursor> GenomeTable::make_cursor() { return std::make_unique<GenomeCursor>(*this); }

std::shared_ptr<const GenomeSnapshot> GenomeTable::take_snapshot(std::vector<SegmentRow> segments,
                                                                 std::shared_ptr<const GenomeSnapshot> /*previous*/) {
  size_t live = 0;
  for (const SegmentRow& segment : segments) live += std::min<size_t>(segment.live(), kMaxBlockRows);
  RowSet::Blocks blocks;
  std::vector<RowSet::Location> locations;
  std::vector<int64_t> ids;
  locations.reserve(live);
  ids.reserve(live);
  for (const SegmentRow& segment : segments) {
    connection().poll()();
    const auto block = static_cast<uint32_t>(blocks.size());
    blocks.push_back(block_of(log().reader(segment), params().buckets, catalogue()));
    log().for_each_live(segment, [&](size_t slot, RecordKey key) {
      locations.push_back({block, static_cast<uint32_t>(slot)});
      ids.push_back(key.id);
    });
  }
  if (!std::ranges::is_sorted(ids)) {
    std::vector<uint32_t> order(ids.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t at) { return ids[at]; });
    const auto unsorted = locations;
    std::ranges::transform(order, locations.begin(), [&](uint32_t at) { return unsorted[at]; });
    std::ranges::sort(ids);
  }
  const auto end_id = [&](const char* end) {
    return sql().integer(fmt::format("SELECT {}(id) FROM {}", end, rows_table()));
  };
  if (end_id("min") != (ids.empty() ? 0 : ids.front()) || end_id("max") != (ids.empty() ? 0 : ids.back()))
    throw_rows_do_not_match();
  return std::make_shared<GenomeSnapshot>(
      GenomeSnapshot{std::make_shared<RowSet>(params(), std::move(blocks), std::move(locations)), std::move(ids)});
}

std::optional<int64_t> GenomeTable::id_of(std::string_view name) {
  return sql().integer("SELECT id FROM " + rows_table() + " WHERE name = ?", name);
}

std::optional<std::string> GenomeTable::name_of(int64_t id) {
  std::optional<std::string> name;
  sql().for_each(
      "SELECT name FROM " + rows_table() + " WHERE id = ?", [&](const Statement& row) { name = row[0].text(); }, id);
  return name;
}

Sketch GenomeTable::sketch_of(int64_t id) {
  Sketch sketch(params());
  int64_t record = -1;
  const auto read = [&](const Statement& row) {
    const auto count = [&](int column) { return static_cast<uint64_t>(row[column].integer()); };
    record = row[0].integer();
    sketch.stats = {count(1), count(2), count(3), count(4)};
  };
  sql().for_each("SELECT record, bases, contigs, acgt_bases, gc_bases FROM " + rows_table() + " WHERE id = ?", read,
                 id);
  const Bytes scores = log().read({record, id});
  if (scores.size() != sketch.scores.size() * sizeof(Score))
    catalogue().throw_damaged("a table's options do not fit its segments");
  std::memcpy(sketch.scores.data(), scores.data(), scores.size());
  return sketch;
}

Recipe recipe_of(Connection& connection, Value table) {
  return table.is_null() ? Recipe() : OpenGenomes(connection, table.text())->genome_options().recipe;
}

}  // namespace kindb::sql
