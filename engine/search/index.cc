#include "engine/search/index.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/core/prefetch.h"
#include "engine/search/families.h"
#include "engine/search/simd.h"
#include "engine/simd/compare.h"

namespace kindb {
namespace {

constexpr uint32_t kSmallestFamily = 32;
constexpr int kStrip = 16;  // buckets whose lists are in cache together

// A bucket's record, in 16-bit words: a directory of first entries by the score's leading bits, then the entries.
// A dense entry is a position; a sparse one is a position and its score.
struct Layout {
  int shift;
  size_t directory_words;
  size_t entry_words;
  size_t words;

  Layout(IndexKind kind, uint32_t rows)
      : shift(kind == IndexKind::kDense ? 0 : std::min(20 - static_cast<int>(std::bit_width(rows)), 16)),
        directory_words((size_t{1} << (16 - shift)) + 2),  // one for the end, one for alignment
        entry_words(kind == IndexKind::kDense ? 1 : 2),
        words(round_up(directory_words + entry_words * rows, 2)) {}
};

struct SparseEntry {
  uint16_t position;
  Score score;
};

// The words of a sparse cell that hold one score's entries.
std::span<const uint16_t> entries_with(std::span<const uint16_t> words, Score score) {
  const std::span cell(reinterpret_cast<const SparseEntry*>(words.data()), words.size() / 2);
  const auto list = std::ranges::equal_range(cell, score, {}, &SparseEntry::score);
  return words.subspan(2 * (list.begin() - cell.begin()), 2 * list.size());
}

// One bucket's lists: that of a score is positions[ends[score * stride]] up to positions[ends[score * stride + 1]].
struct DirectLists {
  const uint16_t* ends;
  size_t stride;
  const uint16_t* positions;
};

// Gives a sparse bucket an entry for every score. `room` is kExpandedWords and the rows.
constexpr size_t kExpandedWords = size_t{2} << 16;

DirectLists expand(std::span<const SparseEntry> entries, uint16_t* room) {
  uint16_t* positions = room + kExpandedWords;
  std::fill(room, positions, 0);
  for (uint32_t at = 0, begin = 0, previous = 0; at < entries.size(); ++at) {
    const SparseEntry entry = entries[at];
    begin = std::exchange(previous, entry.score) == entry.score ? begin : at;
    const uint32_t ends = begin | (at + 1) << 16;
    std::memcpy(room + size_t{2} * entry.score, &ends, sizeof ends);
    positions[at] = entry.position;
  }
  return {room, 2, positions};
}

// Reading a bucket in order, before it is read at random, is much faster than taking its cache misses one by one.
DirectLists fetch(std::span<const uint16_t> record, size_t directory_words) {
  constexpr size_t kRun = 1024, kLine = 32;
  for (size_t run = 0; run < record.size(); run += kRun) {
    if (run + kRun < directory_words && record[run] == record[run + kRun]) continue;  // no row has these scores
    for (size_t word = run; word < std::min(run + kRun, record.size()); word += kLine)
      prefetch<Prefetch::kToReadOnce>(&record[word]);
  }
  return {record.data(), 1, &record[directory_words]};
}

template <class Visit>
void for_each_bit(uint64_t bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

// Two stable counting passes order the positions by score.
void write_list(std::span<const Score> column, const Layout& layout, std::vector<uint32_t>& scratch, uint16_t* record) {
  std::array<uint32_t, 256> by_low{}, by_high{};
  for (const Score score : column) {
    ++by_low[score & 255];
    ++by_high[score >> 8];
  }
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

Postings::Postings(const Score* scores, int buckets, int extent, Range skipped, const Score* shared)
    : scores_(scores), buckets_(extent), skipped_(skipped), own_(shared != nullptr ? buckets / 64 : 0) {
  if (shared != nullptr) simd::mark_differences(scores, shared, buckets, own_.data());
}

void Postings::count(std::span<uint8_t> counters, std::span<const uint8_t> from) const {
  const Range skipped = skipped_;
  constexpr size_t kAhead = 8;
  const auto fetch_list = [&](size_t i) {
    for (size_t line = 0; i < lists_.size() && line < std::min(lists_[i].length * lists_[i].stride / 32 + 1, 8U);
         ++line)
      prefetch(lists_[i].first + 32 * line);
  };
  for (size_t i = 0; i < kAhead; ++i) fetch_list(i);
  const size_t start = skipped.begin == 0 ? skipped.end : 0;
  if (from.empty()) {
    std::ranges::fill(counters.subspan(start), 0);
  } else {
    // GCC 12's std::ranges::copy would move one byte at a time here.
    std::copy_n(from.data() + start, from.size() - start, counters.data() + start);
  }
  const auto add = [counter = counters.data()](uint16_t position) {
    counter[position] += counter[position] != WalkExtent::kMostCounted ? 1 : 0;
  };
  for (size_t i = 0; i < copies_.size(); ++i) {
    const std::span<const uint16_t> coming = copies_[std::min(i + 2, copies_.size() - 1)];
    for (size_t at = 0; at < coming.size(); at += 32) prefetch(&coming[at]);
    const uint16_t *copied = copies_[i].data(), *end = copied + copies_[i].size();
    for (uint64_t four = 0; copied + 4 <= end; copied += 4) {
      std::memcpy(&four, copied, sizeof four);
      add(four);
      add(four >> 16);
      add(four >> 32);
      add(four >> 48);
    }
    std::for_each(copied, end, add);
  }
  std::ranges::fill(counters.subspan(skipped.begin, skipped.size()), 0);
  for (size_t i = 0; i < lists_.size(); ++i) {
    const auto [first, length, stride] = lists_[i];
    fetch_list(i + kAhead);
    // Positions ascend, so the skipped range is left out by working inwards from both ends.
    size_t low = 0;
    for (const uint32_t bar = skipped.size() != 0 ? skipped.begin : UINT32_MAX;
         low < length && first[low * stride] < bar; ++low)
      add(first[low * stride]);
    for (size_t high = length; high > low && first[(high - 1) * stride] >= skipped.end; --high)
      add(first[(high - 1) * stride]);
  }
}

// Each lookup is two cache misses, one after the other. Taking a run of buckets through each step overlaps them.
void BlockIndex::look_up_mapped(Postings& query, int end_bucket) const {
  constexpr int kRun = 64;
  const Layout layout(kind_, rows_);
  std::array<std::span<const uint16_t>, kRun> cells;
  for (int first = 0; first < end_bucket; first += kRun) {
    const std::span scores(query.scores_ + first, std::min(kRun, end_bucket - first));
    for (size_t i = 0; i < scores.size(); ++i)
      prefetch(lists_->locate(first + i) + (scores[i] >> layout.shift) * sizeof(uint16_t));
    for (size_t i = 0; i < scores.size(); ++i) {
      const auto ends = lists_->read_array<uint16_t>(first + i, scores[i] >> layout.shift, 2);
      const size_t length = query.wants(first + static_cast<int>(i)) && ends[0] < ends[1] ? ends[1] - ends[0] : 0;
      cells[i] = lists_->read_array<uint16_t>(first + i, layout.directory_words + layout.entry_words * ends[0],
                                              layout.entry_words * length);
      for (const size_t quarter : {1, 2, 3}) prefetch(cells[i].data() + cells[i].size() * quarter / 4);
    }
    for (size_t i = 0; i < scores.size(); ++i) {
      if (kind_ == IndexKind::kSparse) cells[i] = entries_with(cells[i], scores[i]);
      if (!cells[i].empty())
        query.lists_.push_back({cells[i].data(), static_cast<uint32_t>(cells[i].size() / layout.entry_words),
                                static_cast<uint32_t>(layout.entry_words)});
    }
  }
}

// The same by copying, since a process that makes one search would spend most of its time mapping pages.
void BlockIndex::look_up_copied(Postings& query, int first_bucket, uint16_t* room) const {
  size_t used = 0;
  const Layout layout(kind_, rows_);
  std::array<uint16_t, 1024> copied;
  for (int bucket = first_bucket; bucket < query.buckets_; ++bucket) {
    const Score score = query.scores_[bucket];
    std::array<uint16_t, 2> ends{};
    if (query.wants(bucket))
      lists_->copy(bucket, (score >> layout.shift) * sizeof(uint16_t), std::as_writable_bytes(std::span(ends)));
    if (ends[0] >= ends[1]) continue;
    const size_t first = layout.directory_words + layout.entry_words * ends[0],
                 words = layout.entry_words * (ends[1] - ends[0]);
    const bool copies = words <= std::min((bucket + 1) * Postings::kRoomPerBucket - used, copied.size());
    if (copies) lists_->copy(bucket, first * sizeof(uint16_t), std::as_writable_bytes(std::span(copied).first(words)));
    auto list =
        copies ? std::span<const uint16_t>(copied).first(words) : lists_->read_array<uint16_t>(bucket, first, words);
    if (kind_ == IndexKind::kSparse) list = entries_with(list, score);
    for (size_t word = 0; copies && word < list.size(); word += layout.entry_words) room[used++] = list[word];
    if (!copies)
      query.lists_.push_back({list.data(), static_cast<uint32_t>(list.size() / layout.entry_words),
                              static_cast<uint32_t>(layout.entry_words)});
  }
  query.copies_.emplace_back(room, used);
}

void BlockIndex::look_up(std::span<Postings> queries, int buckets, std::span<uint16_t> room,
                         const std::stop_token& stop) const {
  constexpr size_t kLine = simd::PositionStream::kLine, kLongestCopied = simd::kMostShortLists / kStrip * kLine,
                   kAhead = 4;
  // Going through a bucket costs as much as its scores, however few rows the block has.
  constexpr size_t kFewestTogether = 128;
  if (queries.size() < kFewestTogether + rows_ / 64) {
    // Further queries repay mapping the pages. Each maps a few more buckets, so that none waits for them all.
    constexpr uint64_t kQueriesThatOnlyCopy = 4, kQueriesThatMap = 32;
    for (Postings& query : queries) {
      throw_if_stopped(stop);
      const uint64_t steps =
          std::clamp<uint64_t>(++lone_queries_, kQueriesThatOnlyCopy, kQueriesThatOnlyCopy + kQueriesThatMap) -
          kQueriesThatOnlyCopy;
      const int mapped = std::min(query.buckets_, static_cast<int>(steps * buckets / kQueriesThatMap));
      look_up_mapped(query, mapped);
      if (mapped < query.buckets_)
        look_up_copied(query, mapped, &room[(&query - queries.data()) * Postings::room_for(buckets)]);
    }
    return;
  }
  const Layout layout(kind_, rows_);
  const size_t rows = rows_, expanded_words = round_up(kExpandedWords + rows + kLine, 32);
  std::vector<uint16_t> expanded(kind_ == IndexKind::kSparse ? kStrip * expanded_words : 0);
  std::array<DirectLists, kStrip> strip{};
  std::array<const uint16_t*, kStrip> stored{};
  simd::PositionStream stream{room.data()};
  for (Postings& query : queries) query.copies_.reserve(buckets / kStrip);
  // Each query's scores are on a page of their own, so one visit to it serves several strips.
  constexpr int kStripsGathered = 8;
  static_assert(kMinBuckets % (kStripsGathered * kStrip) == 0);
  std::vector<std::array<Score, kStrip>> gathered(kStripsGathered * queries.size());  // by strip, then by query
  const auto gather_from = [&](int first) {
    for (size_t at = 0; at < queries.size(); ++at) {
      const Score* coming = queries[std::min(at + kAhead, queries.size() - 1)].scores_ + first;
      for (ptrdiff_t i = 0; i < kStripsGathered; ++i) {
        prefetch(coming + i * kStrip);
        std::copy_n(queries[at].scores_ + first + i * kStrip, kStrip, gathered[i * queries.size() + at].begin());
      }
    }
  };
  for (int first = 0; first < buckets; first += kStrip) {
    throw_if_stopped(stop);
    const size_t place = first / kStrip % kStripsGathered;
    if (place == 0) gather_from(first);
    const auto scores = std::span(gathered).subspan(place * queries.size(), queries.size());
    for (int i = 0; i < kStrip; ++i) {
      const auto record = lists_->read_array<uint16_t>(first + i, 0, layout.words);
      stored[i] = &record[layout.directory_words];
      strip[i] = kind_ == IndexKind::kDense
                     ? fetch(record, layout.directory_words)
                     : expand({reinterpret_cast<const SparseEntry*>(stored[i]), rows}, &expanded[i * expanded_words]);
    }
    // Directory entries, and then lists, are fetched some queries ahead of their use.
    for (size_t at = 0; at < queries.size(); ++at) {
      const auto ahead = [&](size_t steps) -> const Postings& {
        return queries[std::min(at + steps, queries.size() - 1)];
      };
      prefetch<Prefetch::kToWrite>(std::to_address(ahead(kAhead).copies_.end()));
      const auto width_of = [&](const Postings& of) { return std::clamp(of.buckets_ - first, 0, kStrip); };
      const auto wanted_by = [&](const Postings& of) { return of.own_from(first) & ((1U << width_of(of)) - 1); };
      const Score* later = scores[std::min(at + kAhead, queries.size() - 1)].data();
      const Score* soon = scores[std::min(at + kAhead / 2, queries.size() - 1)].data();
      const auto fetch_ends = [&](int i) { prefetch(strip[i].ends + later[i] * strip[i].stride); };
      const auto fetch_list = [&](int i) {
        const uint16_t* list = strip[i].positions + strip[i].ends[soon[i] * strip[i].stride];
        for (const size_t line : {0, 1}) prefetch(list + line * kLine);
      };
      Postings& query = queries[at];
      std::array<simd::ShortList, simd::kMostShortLists> pieces;
      size_t piece_count = 0;
      uint16_t* const start = stream.end;
      const bool has_room = std::to_address(room.end()) - start >= static_cast<ptrdiff_t>(kStrip * kLongestCopied);
      const auto take_list = [&](int i) __attribute__((always_inline)) {
        const auto [ends, stride, positions] = strip[i];
        const Score score = scores[at][i];
        const size_t begin = ends[score * stride], end = ends[score * stride + 1];
        if (end - begin <= kLongestCopied && end + 2 * kLine <= rows && score != 0 && has_room) {
          size_t from = begin;
          do {
            pieces[piece_count++] = {positions + from, std::min(end - from, kLine)};
          } while ((from += kLine) < end);
        } else if (score != 0 && begin < end && end <= rows) {
          query.lists_.push_back({stored[i] + begin * layout.entry_words, static_cast<uint32_t>(end - begin),
                                  static_cast<uint32_t>(layout.entry_words)});
        }
      };
      // Fetching goes best when it is spread among the other work.
      if (query.own_.empty()) {
        for (int i = 0, width = width_of(query); i < width; ++i) {
          fetch_ends(i);
          fetch_list(i);
          take_list(i);
        }
      } else {
        prefetch(ahead(2 * kAhead).own_.data());
        for_each_bit(wanted_by(ahead(kAhead)), fetch_ends);
        for_each_bit(wanted_by(ahead(kAhead / 2)), fetch_list);
        for_each_bit(wanted_by(query), take_list);
      }
      simd::append_lists({pieces.data(), piece_count}, query.skipped_, stream);
      query.copies_.emplace_back(start, stream.end);
    }
  }
  const size_t waiting = (stream.end - room.data()) % kLine;
  std::copy_n(stream.waiting.begin(), waiting, stream.end - waiting);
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
