#include "engine/receptors/ordered_pairs.h"

#include <algorithm>
#include <array>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <utility>

#include "engine/core/prefetch.h"

namespace kindb {

void OrderedPairs::add(const Pair& pair) {
  const auto number = [&](const ReceptorSet::Row* row) { return static_cast<uint32_t>(row - set_.all_rows().data()); };
  waiting_.push_back({pair.a.item, number(pair.a.row), pair.b.item, number(pair.b.row), pair.distance});
  if (waiting_.size() < kPairsDealtTogether) return;
  if (ranges_.size() == 1) cut_into_ranges();
  deal_waiting();
}

// The cuts are a sample of the ids, so the ranges are about even however the rows are numbered.
void OrderedPairs::cut_into_ranges() {
  constexpr size_t kRanges = 512;
  const std::span<const ReceptorSet::Row> rows = set_.all_rows();
  for (size_t range = 1; range < kRanges; ++range) first_ids_.push_back(rows[range * rows.size() / kRanges].id);
  std::ranges::sort(first_ids_);
  ranges_.resize(kRanges);
}

// Each step is taken for all the pairs, so that none waits for the last one's result.
void OrderedPairs::deal_waiting() {
  std::array<int64_t, kPairsDealtTogether> ids;
  std::array<uint32_t, kPairsDealtTogether> places;
  const size_t count = waiting_.size();
  for (size_t i = 0; i < count; ++i) ids[i] = set_.all_rows()[waiting_[i].a_row].id;
  std::fill_n(places.begin(), count, 0);
  for (uint32_t step = first_ids_.size() / 2; step != 0; step /= 2) {
    for (size_t i = 0; i < count; ++i)
      places[i] += step & -static_cast<uint32_t>(first_ids_[places[i] + step] <= ids[i]);
  }
  for (size_t i = 0; i < count; ++i) {
    IdRange& range = ranges_[places[i]];
    if (range.room.empty()) {
      constexpr size_t kSmallestBlock = 16, kLargestBlock = 4096;
      range.room =
          range.blocks.emplace_back(memory_.allocate<Kept>(std::clamp(range.pairs, kSmallestBlock, kLargestBlock)));
    }
    range.room.front() = waiting_[i];
    prefetch(&range.room[std::min<size_t>(8, range.room.size() - 1)]);
    range.room = range.room.subspan(1);
    ++range.pairs;
  }
  waiting_.clear();
}

void OrderedPairs::sort_next_ranges() {
  constexpr size_t kMostAtOnce = 16;
  for (uint32_t given = sorted_.begin; given < sorted_.end; ++given) ranges_[given] = {};
  const size_t count =
      std::min({kMostAtOnce, static_cast<size_t>(runtime_.settings().threads), ranges_.size() - sorted_.end});
  sorted_ = {sorted_.end, static_cast<uint32_t>(sorted_.end + count)};
  const auto ranges = std::span(ranges_).subspan(sorted_.begin, count);
  std::vector<size_t> starts{0};
  for (const IdRange& range : ranges) starts.push_back(starts.back() + range.pairs);
  if (keys_.size() < starts.back()) {
    keys_ = {};
    keys_ = memory_.allocate<Key>(starts.back());
  }
  runtime_.parallel_for(count,
                        [&](size_t i, int) { sort_range(ranges[i], keys_.subspan(starts[i], ranges[i].pairs)); });
  keys_left_ = keys_.first(starts.back());
}

void OrderedPairs::sort_range(const IdRange& range, std::span<Key> keys) const {
  const std::span<const ReceptorSet::Row> rows = set_.all_rows();
  Key* end = keys.data();
  range.for_each([&](const Kept& pair) { *end++ = {rows[pair.a_row].id, rows[pair.b_row].id, &pair}; });

  // Without a sign, so that the difference of any two ids fits.
  const auto shifted = [](const Key& key, unsigned bits) {
    return (static_cast<uint64_t>(key.a_id) ^ uint64_t{1} << 63) >> bits;
  };
  boost::sort::spreadsort::integer_sort(keys.data(), end, shifted,
                                        [](const Key& x, const Key& y) { return x.a_id < y.a_id; });
  for (Key* first = keys.data(); first != end;) {
    Key* const last = std::find_if(first, end, [&](const Key& key) { return key.a_id != first->a_id; });
    boost::sort::pdqsort_branchless(first, last, [](const Key& x, const Key& y) { return x.b_id < y.b_id; });
    first = last;
  }
}

// The reader will want their rows and CDR3s, which lie anywhere. Asking for many at once lets the cache misses overlap.
void OrderedPairs::fetch_coming_pairs() const {
  const std::span<const Key> coming = keys_left_.first(kPairsFetchedTogether);
  for (const Key& key : coming) prefetch(&set_.all_rows()[key.pair->b_row]);
  if (set_.cells() != nullptr) return;
  uint32_t a_item = UINT32_MAX;
  for (const Key& key : coming) {
    const std::string_view cdr3 = set_.cdr3(key.pair->b_item);
    prefetch(cdr3.data());
    prefetch(&cdr3.back());
    if (std::exchange(a_item, key.pair->a_item) != key.pair->a_item) prefetch(set_.cdr3(a_item).data());
  }
}

const OrderedPairs::Pair* OrderedPairs::next() {
  while (keys_left_.empty()) {
    if (sorted_.end == ranges_.size()) return nullptr;
    if (!waiting_.empty()) deal_waiting();
    sort_next_ranges();
  }
  if (keys_left_.size() % kPairsFetchedTogether == 0) fetch_coming_pairs();
  const ReceptorSet::Row* rows = set_.all_rows().data();
  const Kept& kept = *keys_left_.front().pair;
  keys_left_ = keys_left_.subspan(1);
  pair_ = {{kept.a_item, &rows[kept.a_row]}, {kept.b_item, &rows[kept.b_row]}, kept.distance};
  return &pair_;
}

}  // namespace kindb
