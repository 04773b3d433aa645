// A log's upkeep: segments are merged, and dead records dropped, before a change and when compacting.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sql/catalogue/record_log.h"
#include "storage/error.h"

namespace kindb::sql {
namespace {

template <class Upkeep>
bool unless_damaged_or_full(Connection& connection, Upkeep upkeep) {
  try {
    return upkeep();
  } catch (const storage::StoreError& error) {
    using Kind = storage::StoreError::Kind;
    if (error.kind() != Kind::kDamaged && error.kind() != Kind::kFull) throw;
    connection.warn(fmt::format("the store was not tidied: {}", error.what()));
    return false;
  }
}

}  // namespace

bool RecordLog::begin_write() {
  return unless_damaged_or_full(catalogue_->connection(), [&] { return catalogue_->begin_write(collection_); });
}

// A segment is merged with the later ones once they reach a quarter of its size. Each segment is then much smaller than
// the one before, so a search meets few segments, and a record is rewritten only a logarithmic number of times.
void RecordLog::prepare_change() {
  constexpr int64_t kRatio = 4;
  if (!begin_write()) return;
  unless_damaged_or_full(catalogue_->connection(), [&] {
    for (const auto& run : mergeable_runs(kRatio)) {
      if (run.size() > 1 || 2 * run[0].dead > run[0].live()) rewrite(run);
    }
    return true;
  });
}

size_t RecordLog::most_records() const {
  constexpr size_t kWorkingBytesPerRecord = 512;  // while a segment is written, however short the record
  return std::min(format_->most_records, catalogue_->connection().settings().memory / kWorkingBytesPerRecord);
}

std::vector<std::vector<SegmentRow>> RecordLog::mergeable_runs(int64_t ratio) {
  std::vector<std::vector<SegmentRow>> runs;
  const std::vector<SegmentRow> rows = segments();
  int64_t live = 0;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    if (runs.empty() || row->live() > ratio * live || static_cast<size_t>(row->live() + live) > most_records()) {
      runs.emplace_back();
      live = 0;
    }
    runs.back().push_back(*row);
    live += row->live();
  }
  for (auto& run : runs) std::ranges::reverse(run);
  return runs;
}

void RecordLog::rewrite(std::span<const SegmentRow> run) {
  std::vector<RecordKey> keys;
  std::vector<Bytes> records;
  for (const SegmentRow& row : run) {
    const SegmentReader from = reader(row);
    for_each_live(row, [&](size_t slot, RecordKey key) {
      if (slot % 256 == 0) catalogue_->connection().poll()();
      keys.push_back(key);
      records.push_back(from.bytes(slot));
    });
  }
  const storage::SegmentName name{catalogue_->id(), storage::random_id()};
  if (!keys.empty()) catalogue_->write_segment(name, *format_, keys, records);
  erase(run.front().first_record, run.back().end_record);
  if (!keys.empty()) insert({run.front().first_record, run.back().end_record, name.segment, std::ssize(keys), 0, 0});
}

void RecordLog::drop_dead_records() {
  for (const SegmentRow& row : segments()) {
    if (std::cmp_not_equal(reader(row).open->stored->section(0).size(), row.live())) rewrite({&row, 1});
  }
}

bool RecordLog::compact_once(std::set<storage::Id>& sound) {
  if (format_->inseparable) return false;
  const auto is_tidy = [&](const SegmentRow& row) {
    if (row.dead != 0) return false;
    if (sound.contains(row.id)) return true;
    const storage::Segment& stored = *reader(row).open->stored;
    for (size_t section = format_->first_derived_section; section < stored.section_count(); ++section) {
      if (!stored.section(section).damaged_records(catalogue_->connection().poll()).empty()) return false;
    }
    sound.insert(row.id);
    return stored.section(0).size() == static_cast<size_t>(row.records);
  };
  const auto runs = mergeable_runs(INT32_MAX);
  const auto untidy = std::ranges::find_if(runs, [&](const auto& run) { return run.size() > 1 || !is_tidy(run[0]); });
  if (untidy == runs.end()) return false;
  rewrite(*untidy);
  for (const SegmentRow& row : segments()) {
    if (row.first_record == untidy->front().first_record) sound.insert(row.id);
  }
  return true;
}

}  // namespace kindb::sql
