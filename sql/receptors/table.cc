#include "sql/receptors/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/io/cell.h"
#include "engine/receptors/cell_shapes.h"
#include "sql/catalogue/rows_cursor.h"
#include "sql/receptors/segments.h"

namespace kindb::sql {

namespace {

// It finds a CDR3 through the stored index.
class ReceptorRowsCursor final : public RowsCursor {
 public:
  explicit ReceptorRowsCursor(ReceptorTable& table) : RowsCursor(table, ReceptorTable::kSelectRows), table_(table) {}

 private:
  std::optional<std::vector<int64_t>> ids_with(const Constraint& constraint) override {
    if (constraint.column != ReceptorTable::kCdr3) return std::nullopt;
    std::vector<int64_t> ids;
    for (const Value& value : constraint.values) {
      // A list may come with NOCASE or RTRIM, and stored CDR3s have neither lower case nor spaces.
      std::string cdr3(value.text().substr(0, value.text().find_last_not_of(' ') + 1));
      if (cdr3.size() > kLongestCdr3) continue;
      for (char& letter : cdr3)
        letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
      if (!is_cdr3_text(cdr3, /*with_marks=*/false)) continue;
      for (const ReceptorTable::Hit& hit : table_.search({.cdr3 = cdr3}, {.max_distance = 0})) ids.push_back(hit.id);
    }
    return ids;
  }

  ReceptorTable& table_;
};

}  // namespace

struct ReceptorTable::Snapshot {
  std::vector<SegmentRow> segments;
  std::vector<Cdr3Index> indexes;              // a draft's may leave out its newest slots
  std::shared_ptr<const Record> last_indexed;  // of the draft
};

std::string_view stored_locus(std::string_view given) {
  if (is_missing(given) || is_any_of(given, {"unknown", "unresolved", "multi"})) return {};
  const std::string_view known = imgt_locus(given);
  return known.empty() ? given : known;
}

Options ReceptorTable::settle(const Options& typed) {
  if (!typed.empty())
    throw InputError(fmt::format("a receptors table takes no options, such as `{}`", typed.begin()->first));
  return {};
}

std::string_view ReceptorTable::row_columns() const {
  return "repertoire TEXT, cdr3 TEXT NOT NULL, v TEXT, j TEXT, count INTEGER NOT NULL, locus TEXT, cell TEXT, extra "
         "TEXT";
}

std::shared_ptr<const SegmentFormat> ReceptorTable::make_format() { return receptor_format(); }

std::vector<Column> ReceptorTable::own_columns() {
  return {{"repertoire", "TEXT"}, {"cdr3", "TEXT"},  {"v", "TEXT"},    {"j", "TEXT"},
          {"count", "INTEGER"},   {"locus", "TEXT"}, {"cell", "TEXT"}, {"extra", "TEXT"}};
}

Relation ReceptorTable::relation() {
  std::vector<Column> columns = own_columns();
  columns.insert(columns.begin(), {"id", "INTEGER", Column::kKey});
  columns[kCdr3].role = Column::kListedKey;
  columns.push_back(kHandleColumn);
  return {.name = kKind,
          .example = "",
          .columns = std::move(columns),
          .make_cursor = [this] { return std::make_unique<ReceptorRowsCursor>(*this); },
          .gives_order = [](std::span<const OrderTerm> order,
                            bool) { return order.size() == 1 && order[0].column == kId; }};
}

// Counting the rows would read them all; the newest shows a lost segment or collection.
std::vector<SegmentRow> ReceptorTable::whole_segments() {
  std::vector<SegmentRow> segments = log().segments();
  const auto record = sql().integer("SELECT record FROM " + rows_table() + " ORDER BY id DESC LIMIT 1");
  if (record && (segments.empty() || *record >= segments.back().end_record))
    catalogue().throw_damaged(fmt::format("the rows of {} do not match its stored records", name()));
  std::set<storage::Id> listed;
  for (const SegmentRow& segment : segments) listed.insert(segment.id);
  catalogue().keep_only(log().collection(), listed);
  return segments;
}

std::shared_ptr<const ReceptorTable::Snapshot> ReceptorTable::snapshot() {
  auto cached = std::static_pointer_cast<const Snapshot>(catalogue().cached(log().collection()));
  if (cached && cached->segments == log().segments()) return cached;
  const auto fresh = std::make_shared<Snapshot>(Snapshot{whole_segments(), {}, nullptr});
  for (const SegmentRow& segment : fresh->segments) {
    const SegmentReader reader = log().reader(segment);
    // A growing draft is sorted again only when scanning its newest slots would cost more.
    const size_t records = segment.records, indexed = cached && cached->last_indexed ? cached->indexes.back().slots : 0;
    const bool keeps = reader.draft != nullptr && indexed != 0 && indexed <= records &&
                       reader.draft->records[indexed - 1] == cached->last_indexed &&
                       static_cast<double>(records - indexed) < 2 * std::sqrt(records);
    fresh->indexes.push_back(keeps ? cached->indexes.back() : index_of(reader, records));
    fresh->last_indexed = reader.draft != nullptr ? reader.draft->records[fresh->indexes.back().slots - 1] : nullptr;
  }
  catalogue().cached(log().collection()) = fresh;
  return fresh;
}

void ReceptorTable::add_all_to(ReceptorSet& set, int side, BatchMemory& memory) {
  constexpr size_t kBytesARow = 16;  // of a plain list of CDR3s
  const int threads = connection().settings().threads;
  const size_t run_slots = memory.block_bytes(threads) / kBytesARow;
  std::vector<ReceptorPacker> packers(threads);
  for (const SegmentRow& segment : whole_segments()) {
    const SegmentReader reader = log().reader(segment);
    std::vector<ReceptorBatch> batches(segment.records / run_slots + 1);
    log().for_each_live_in_runs(
        segment, run_slots,
        [&](size_t slot, RecordKey key, int worker) {
          packers[worker].add(key.id, decode_receptor(reader.bytes(slot)));
        },
        [&](size_t run, int worker) { batches[run] = packers[worker].take(memory); });
    for (ReceptorBatch& batch : batches) set.add(std::move(batch), 0, side);
  }
}

std::vector<ReceptorTable::Hit> ReceptorTable::search(const Receptor& query, const Nearness& nearness) {
  const std::string v = gene_key(query.v), j = gene_key(query.j);
  const auto agrees = [&](const Receptor& other) {
    return (query.locus.empty() || other.locus.empty() || query.locus == other.locus) &&
           (nearness.genes == Genes::kIgnore || (!v.empty() && gene_key(other.v) == v)) &&
           (nearness.genes != Genes::kVj || (!j.empty() && gene_key(other.j) == j));
  };
  const std::shared_ptr<const Snapshot> now = snapshot();
  std::vector<Hit> hits;
  for (size_t number = 0; number < now->segments.size(); ++number) {
    connection().poll()();
    const SegmentReader reader = log().reader(now->segments[number]);
    std::vector<uint32_t> slots = now->indexes[number].candidates(query.cdr3, nearness);
    for (int64_t slot = now->indexes[number].slots; slot < now->segments[number].records; ++slot) slots.push_back(slot);
    for (const uint32_t slot : slots) {
      if (slot >= now->segments[number].records) break;
      const Receptor other = decode_receptor(reader.bytes(slot));
      const int distance = edit_distance(query.cdr3, other.cdr3, nearness.metric);
      if (distance > nearness.max_distance || !agrees(other)) continue;
      const RecordKey key = reader.key(slot);
      if (now->segments[number].dead == 0 ||
          sql().integer("SELECT record FROM " + rows_table() + " WHERE id = ?", key.id) == key.number)
        hits.push_back({distance, key.id});
    }
  }
  std::ranges::sort(hits);
  return hits;
}

}  // namespace kindb::sql
