#include "engine/search/index.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/search/families.h"
#include "engine/simd/compare.h"

namespace kindb {
namespace {

constexpr uint32_t kSmallestFamily = 32;

// A bucket's record, in 16-bit words: a directory of first entries by the score's leading bits, then the entries.
// A dense entry is a position; a sparse one is a position and its score.
struct Layout {
  int shift;
  size_t directory_words;
  size_t entry_words;
  size_t words;

  Layout(IndexKind kind, uint32_t rows)
      : shift(kind == IndexKind::kDense ? 0 : std::clamp(19 - static_cast<int>(std::bit_width(rows)), 6, 16)),
        directory_words((size_t{1} << (16 - shift)) + 2),  // one for the end, one for alignment
        entry_words(kind == IndexKind::kDense ? 1 : 2),
        words(round_up(directory_words + entry_words * rows, 2)) {}
};

struct SparseEntry {
  uint16_t position;
  Score score;
};

// Scores spread evenly within a directory cell, so a guess by proportion lands within a cache line or two.
size_t guess_within(Score score, int shift, size_t entries) { return (score & ((1U << shift) - 1)) * entries >> shift; }

std::span<const SparseEntry> entries_with(std::span<const SparseEntry> cell, Score score, size_t guess) {
  size_t low = guess, high = guess;
  for (size_t step = 8; low > 0 && cell[low - 1].score >= score; step *= 2) low -= std::min(low, step);
  for (size_t step = 8; high < cell.size() && cell[high].score <= score; step *= 2) {
    high = std::min(cell.size(), high + step);
  }
  cell = cell.subspan(low, high - low);
  if (cell.size() > 32) return std::ranges::equal_range(cell, score, {}, &SparseEntry::score);
  size_t below = 0, equal = 0;
  for (const SparseEntry& entry : cell) {
    below += entry.score < score ? 1 : 0;
    equal += entry.score == score ? 1 : 0;
  }
  return cell.subspan(below, equal);
}

uint32_t position_of(uint16_t entry) { return entry; }
uint32_t position_of(SparseEntry entry) { return entry.position; }

// Positions ascend, so a skipped range is left out by working inwards from both ends.
template <class Entry>
void count_list(std::span<const Entry> list, Range skipped, uint8_t* counters) {
  const auto count = [&](Entry entry) {
    uint8_t& counter = counters[position_of(entry)];
    counter += counter < WalkExtent::kMostCounted ? 1 : 0;
  };
  if (skipped.size() == 0) return static_cast<void>(std::ranges::for_each(list, count));
  for (auto at = list.begin(); at != list.end() && position_of(*at) < skipped.begin; ++at) count(*at);
  for (auto at = list.rbegin(); at != list.rend() && position_of(*at) >= skipped.end; ++at) count(*at);
}

// Two stable counting passes order the positions by score.
void write_list(std::span<const Score> column, const Layout& layout, std::vector<uint32_t>& scratch, uint16_t* record) {
  std::array<uint32_t, 256> by_low{}, by_high{};
  for (const Score score : column) ++by_low[score & 255], ++by_high[score >> 8];
  std::exclusive_scan(by_low.begin(), by_low.end(), by_low.begin(), 0U);
  std::exclusive_scan(by_high.begin(), by_high.end(), by_high.begin(), 0U);
  scratch.resize(column.size());
  for (uint32_t at = 0; at < column.size(); ++at) scratch[by_low[column[at] & 255]++] = uint32_t{column[at]} << 16 | at;
  std::fill_n(record, layout.directory_words, 0);
  record[layout.words - 1] = 0;
  uint16_t* entries = record + layout.directory_words;
  for (const uint32_t entry : scratch) {
    uint16_t* out = entries + layout.entry_words * by_high[entry >> 24]++;
    out[layout.entry_words - 1] = entry >> 16;
    out[0] = entry;
  }
  for (const Score score : column) ++record[(score >> layout.shift) + 1];
  std::partial_sum(record, record + layout.directory_words, record);
}

}  // namespace

IndexKind smaller_index(uint32_t rows) {
  return Layout(IndexKind::kDense, rows).words < Layout(IndexKind::kSparse, rows).words ? IndexKind::kDense
                                                                                        : IndexKind::kSparse;
}

BlockIndex::BlockIndex(uint32_t rows, std::shared_ptr<const Records> order, std::shared_ptr<const Records> lists)
    : rows_(rows),
      order_(std::move(order)),
      lists_(std::move(lists)),
      kind_(order_->read_array<uint16_t>(0, rows, 1)[0] == 0 ? IndexKind::kDense : IndexKind::kSparse) {}

std::vector<Range> BlockIndex::families() const {
  std::vector<Range> families;
  const size_t count = order_->record_size() / sizeof(uint16_t) - rows_ - 1;
  for (const uint32_t end : order_->read_array<uint16_t>(0, rows_ + 1, count)) {
    families.push_back({families.empty() ? 0 : families.back().end, end});
  }
  return families;
}

// Each lookup is two cache misses, one after the other. Taking a run of buckets through each step overlaps them.
template <IndexKind Kind>
void BlockIndex::count_matches_in(const Score* query, Range buckets, Range skipped, uint8_t* counters) const {
  using Entry = std::conditional_t<Kind == IndexKind::kDense, uint16_t, SparseEntry>;
  constexpr uint32_t kRun = 64;
  const Layout layout(Kind, rows_);
  const size_t first_entry = layout.directory_words / layout.entry_words;
  std::array<std::span<const Entry>, kRun> cells;
  for (uint32_t first = buckets.begin; first < buckets.end; first += kRun) {
    const uint32_t last = std::min(buckets.end, first + kRun);
    for (uint32_t bucket = first; bucket < last; ++bucket) {
      __builtin_prefetch(lists_->locate(bucket) + (query[bucket] >> layout.shift) * sizeof(uint16_t));
    }
    for (uint32_t bucket = first; bucket < last; ++bucket) {
      auto& cell = cells[bucket - first] = {};
      if (query[bucket] == 0) continue;
      const auto ends = lists_->read_array<uint16_t>(bucket, query[bucket] >> layout.shift, 2);
      if (ends[0] >= ends[1]) continue;
      cell = lists_->read_array<Entry>(bucket, first_entry + ends[0], ends[1] - ends[0]);
      __builtin_prefetch(&cell[guess_within(query[bucket], layout.shift, cell.size())]);
    }
    for (uint32_t bucket = first; bucket < last; ++bucket) {
      auto list = cells[bucket - first];
      if constexpr (Kind == IndexKind::kSparse) {
        list = entries_with(list, query[bucket], guess_within(query[bucket], layout.shift, list.size()));
      }
      count_list(list, skipped, counters);
    }
  }
}

void BlockIndex::count_matches(const Score* query, Range buckets, Range skipped, uint8_t* counters) const {
  if (kind_ == IndexKind::kDense) {
    count_matches_in<IndexKind::kDense>(query, buckets, skipped, counters);
  } else {
    count_matches_in<IndexKind::kSparse>(query, buckets, skipped, counters);
  }
}

IndexBuilder::IndexBuilder(Runtime& runtime, std::span<const Score* const> rows, int buckets, IndexKind kind,
                           const Poll& poll)
    : runtime_(runtime), buckets_(buckets), kind_(kind), poll_(poll), order_(rows.size()) {
  const std::vector<uint32_t> labels = run_polled(
      runtime, poll, [&](const std::stop_token& stop) { return label_families(runtime, rows, buckets, stop); });
  std::vector<uint32_t> sizes(rows.size());
  for (const uint32_t label : labels) ++sizes[label];
  const auto family = [&](uint16_t slot) { return sizes[labels[slot]] >= kSmallestFamily ? labels[slot] : UINT32_MAX; };
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, family);
  for (const uint16_t slot : order_) by_position_.push_back(rows[slot]);
  order_.push_back(static_cast<uint16_t>(kind));
  uint32_t end = 0;
  for (const uint32_t size : sizes) {
    if (size >= kSmallestFamily) order_.push_back(end += size);
  }
}

size_t IndexBuilder::list_bytes() const { return Layout(kind_, by_position_.size()).words * sizeof(uint16_t); }

void IndexBuilder::write_lists(const std::function<void(std::span<const std::byte>)>& write) const {
  constexpr size_t kLine = 32;  // buckets in a cache line of a row
  const size_t rows = by_position_.size(), pitch = round_up(rows, 64) + kLine;
  const Layout layout(kind_, rows);
  const size_t line_bytes = kLine * (pitch + layout.words) * sizeof(uint16_t);
  const size_t lines = std::bit_floor(std::clamp<size_t>(runtime_.settings().memory / 4 / line_bytes, 1,
                                                         std::min(runtime_.settings().threads, kMinBuckets / 32)));
  std::vector<Score> columns(lines * kLine * pitch);
  std::vector<uint16_t> records(lines * kLine * layout.words);
  std::vector<std::vector<uint32_t>> scratch(runtime_.settings().threads);
  for (size_t first = 0; first < static_cast<size_t>(buckets_); first += lines * kLine) {
    if (poll_) poll_();
    runtime_.parallel_for(lines, [&](size_t line, int) {
      simd::transpose(by_position_, static_cast<int>(first + line * kLine), kLine, &columns[line * kLine * pitch],
                      pitch);
    });
    runtime_.parallel_for(lines * kLine, [&](size_t bucket, int worker) {
      write_list({&columns[bucket * pitch], rows}, layout, scratch[worker], &records[bucket * layout.words]);
    });
    write(std::as_bytes(std::span(records)));
  }
}

std::shared_ptr<const SketchBlock> with_index(Runtime& runtime, SketchBlock block, IndexKind kind) {
  std::vector<const Score*> rows(block.rows);
  for (uint32_t slot = 0; slot < block.rows; ++slot) rows[slot] = block.row(slot);
  const Poll never;
  const IndexBuilder builder(runtime, rows, block.buckets, kind, never);
  const auto order = std::make_shared<MemoryRecords>(builder.order().size());
  order->append(builder.order());
  const auto lists = std::make_shared<MemoryRecords>(builder.list_bytes(), block.buckets);
  builder.write_lists([&](std::span<const std::byte> records) { lists->append(records); });
  block.index = std::make_shared<BlockIndex>(block.rows, order, lists);
  return std::make_shared<SketchBlock>(std::move(block));
}

}  // namespace kindb
