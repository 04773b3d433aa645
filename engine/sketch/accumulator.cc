#include "engine/sketch/accumulator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "engine/core/error.h"
#include "engine/simd/small_hashes.h"
#include "engine/sketch/recurring_errors.h"

namespace kindb {
namespace {

constexpr size_t kMostShards = 16;
// The k-mers that are counted in all buckets together: at most, and to judge the coverage by.
constexpr size_t kMostCounted = 1 << 23, kCountedForCoverage = 1 << 18;

size_t list_for_coverage(const SketchParams& params) { return kCountedForCoverage / params.buckets; }

// Hashes are spread evenly, so sorting by their leading bits leaves little for an insertion sort.
void sort_uniform(std::span<const uint64_t> hashes, std::vector<uint64_t>& sorted, std::vector<uint32_t>& starts) {
  const int bits = std::bit_width(hashes.size());
  const int shift = std::max(static_cast<int>(std::bit_width(std::ranges::max(hashes))) - bits, 0);
  starts.assign(size_t{1} << bits, 0);
  for (const uint64_t hash : hashes) ++starts[hash >> shift];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  sorted.resize(hashes.size());
  for (const uint64_t hash : hashes) sorted[starts[hash >> shift]++] = hash;
  for (size_t next = 1; next < sorted.size(); ++next) {
    for (size_t at = next; at > 0 && sorted[at] < sorted[at - 1]; --at) std::swap(sorted[at], sorted[at - 1]);
  }
}

auto first_with_count(const std::vector<Accumulator::Counted>& list, int least) {
  return std::ranges::find_if(list, [&](const auto& entry) { return std::cmp_greater_equal(entry.count, least); });
}

}  // namespace

Accumulator::Accumulator(const Recipe& recipe, bool reads)
    : recipe_(recipe),
      frequent_(recipe.min_count != Recipe::kByCoverage ? recipe.min_count
                : reads                                 ? 3
                                                        : 1),
      longest_list_(kMostCounted / recipe.params.buckets),
      bars_(recipe.params.buckets, kNoHash),
      lists_(frequent_ > 1 ? recipe.params.buckets : 0),
      waiting_(lists_.size()),
      shards_(std::clamp<size_t>(lists_.size(), 1, kMostShards)) {}

// A list must reach past the errors to a k-mer of the genome, in each of thousands of buckets. That takes about twelve
// times as many entries as there are errors for each true k-mer.
Accumulator Accumulator::sparing(const Recipe& recipe, double letters) {
  constexpr double kLettersForEachEntry = 400'000;
  Accumulator made(recipe, /*reads=*/true);
  if (recipe.min_count == Recipe::kByCoverage) {
    made.longest_list_ = std::clamp(static_cast<size_t>(letters / kLettersForEachEntry),
                                    list_for_coverage(recipe.params), made.longest_list_);
  }
  return made;
}

// Nearly every hash is too large to matter to any bucket, so only the rest leave the SIMD loop.
void Accumulator::add(std::string_view letters) {
  const SketchParams& params = recipe_.params;
  std::array<uint64_t, simd::kMaxWindows + simd::kHashSlack> hashes;
  for (size_t first = 0; first + params.k <= letters.size(); first += simd::kMaxWindows) {
    const std::string_view stretch = letters.substr(first, simd::kMaxWindows + params.k - 1);
    uint64_t ceiling = 0;
    for (const Shard& shard : shards_) ceiling = std::max(ceiling, shard.ceiling.load(std::memory_order_relaxed));
    const size_t found = simd::find_small_hashes(stretch, params, ceiling, hashes.data());
    if (found != 0) shards_.size() == 1 ? take(0, {hashes.data(), found}) : deal({hashes.data(), found});
  }
}

void Accumulator::deal(std::span<const uint64_t> hashes) {
  const SketchParams params = recipe_.params;
  const int shift = std::countr_zero(bars_.size() / shards_.size());
  std::array<uint32_t, kMostShards + 1> starts{};
  for (const uint64_t hash : hashes) ++starts[bucket_of(hash, params) >> shift];
  std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
  std::array<uint64_t, simd::kMaxWindows> dealt;
  for (const uint64_t hash : hashes) dealt[--starts[bucket_of(hash, params) >> shift]] = hash;
  // Threads begin at different shards, so that they do not queue.
  for (size_t step = 0, first = bucket_of(hashes[0], params); step < shards_.size(); ++step) {
    const size_t shard = (first + step) % shards_.size();
    if (starts[shard] != starts[shard + 1])
      take(shard, std::span(dealt).subspan(starts[shard], starts[shard + 1] - starts[shard]));
  }
}

void Accumulator::take(size_t number, std::span<const uint64_t> hashes) {
  const SketchParams params = recipe_.params;
  Shard& shard = shards_[number];
  const std::lock_guard lock(shard.mutex);
  if (frequent_ == 1 && !recipe_.blacklist) {
    for (const uint64_t hash : hashes) {
      uint64_t& bar = bars_[bucket_of(hash, params)];
      bar = std::min(bar, ordered_hash(hash, params));
    }
  } else {
    for (const uint64_t hash : hashes) {
      const uint32_t bucket = bucket_of(hash, params);
      const uint64_t ordered = ordered_hash(hash, params);
      if (ordered > bars_[bucket] ||
          (recipe_.blacklist && std::ranges::binary_search(recipe_.blacklist->hashes(), hash)))
        continue;
      if (frequent_ == 1) {
        bars_[bucket] = ordered;
      } else {
        count(shard, bucket, ordered);
      }
    }
  }
  const size_t buckets = bars_.size() / shards_.size();
  shard.taken_since_ceiling += hashes.size();
  if (shard.taken_since_ceiling < buckets / 2) return;
  shard.ceiling.store(simd::hash_ceiling(std::span(bars_).subspan(number * buckets, buckets)),
                      std::memory_order_relaxed);
  shard.taken_since_ceiling = 0;
}

// Inserting one hash at a time would miss the cache and move half a long list for each, so they wait and are merged.
void Accumulator::count(Shard& shard, uint32_t bucket, uint64_t hash) {
  constexpr size_t kFewestMerged = 4;
  waiting_[bucket].push_back(hash);
  if (waiting_[bucket].size() >= kFewestMerged + lists_[bucket].size() / 2) merge_waiting(shard, bucket);
}

bool Accumulator::is_full(const std::vector<Counted>& list) const {
  return list.size() == longest_list_ || std::cmp_greater_equal(list.back().count, frequent_);
}

void Accumulator::merge_waiting(Shard& shard, uint32_t bucket) {
  std::vector<uint64_t>& sorted = shard.sorted;
  std::vector<Counted>& merged = shard.merged;
  std::vector<Counted>& list = lists_[bucket];
  std::vector<uint64_t>& waiting = waiting_[bucket];
  if (waiting.empty()) return;
  sort_uniform(waiting, sorted, shard.bin_starts);
  waiting.clear();
  merged.clear();
  auto old = list.begin();
  auto fresh = sorted.begin();
  do {
    const bool old_first = fresh == sorted.end() || (old != list.end() && old->hash <= *fresh);
    Counted entry = old_first ? *old++ : Counted{*fresh, 0};
    for (; fresh != sorted.end() && *fresh == entry.hash; ++fresh) ++entry.count;
    merged.push_back(entry);
  } while ((old != list.end() || fresh != sorted.end()) && !is_full(merged));
  if (is_full(merged)) bars_[bucket] = merged.back().hash;
  list = merged;
}

void Accumulator::set_counted(std::span<const Counted> hashes) {
  for (const auto& [hash, count] : hashes) {
    const uint32_t bucket = bucket_of(hash, recipe_.params);
    const uint64_t ordered = ordered_hash(hash, recipe_.params);
    if (lists_.empty()) {
      bars_[bucket] = std::min(bars_[bucket], ordered);
    } else {
      lists_[bucket].push_back({ordered, count});
    }
  }
  for (std::vector<Counted>& list : lists_) {
    if (!std::ranges::is_sorted(list, {}, &Counted::hash)) std::ranges::sort(list, {}, &Counted::hash);
    std::vector<Counted> merged;
    for (const Counted& entry : list) {
      if (!merged.empty() && merged.back().hash == entry.hash) {
        merged.back().count += entry.count;
        continue;
      }
      if (!merged.empty() && is_full(merged)) break;
      merged.push_back(entry);
    }
    list = merged;
  }
}

// The lists are a fair sample of the distinct k-mers, with exact counts.
SampledDepths Accumulator::sample_depths() const {
  SampledDepths sample;
  double covered = 0;  // the fraction of all hashes that the lists reach
  const size_t longest = list_for_coverage(recipe_.params);
  for (const auto& whole : lists_) {
    const std::span list(whole.data(), std::min(whole.size(), longest));
    for (const Counted& entry : list) sample.add(entry.count);
    const bool is_cut = !list.empty() && (list.size() == longest || is_full(whole));
    covered += (is_cut ? static_cast<double>(list.back().hash) * 0x1p-64 : 1) / recipe_.params.buckets;
  }
  sample.kmers_each = 1 / covered;
  return sample;
}

// Errors swamp a sketch once coverage is deep, and only then can they be dropped without the genome: when a quarter of
// all k-mers read were seen 5, or 10, times. Deep plasmids are left out, or a shallow chromosome would be lost for
// their sake.
int Accumulator::min_count_by_coverage() const {
  const SampledDepths sample = sample_depths();
  const uint64_t deepest = depth_below_plasmids(sample, recipe_.params.k);
  uint64_t all = sample.seen_once, from_five = 0, from_ten = 0;
  for (const uint64_t count : sample.recurring) {
    if (count > deepest) continue;
    all += count;
    from_five += count >= 5 ? count : 0;
    from_ten += count >= 10 ? count : 0;
  }
  return 4 * from_ten > all ? 3 : 4 * from_five > all ? 2 : 1;
}

void Accumulator::merge_all() {
  for (uint32_t bucket = 0; bucket < lists_.size(); ++bucket) merge_waiting(shards_[0], bucket);
}

bool Accumulator::loses_a_bucket(int min_count) const {
  return std::ranges::any_of(lists_, [&](const std::vector<Counted>& list) {
    return list.size() == longest_list_ && first_with_count(list, min_count) == list.end();
  });
}

bool Accumulator::counted_enough() {
  if (longest_list_ == kMostCounted / recipe_.params.buckets) return true;
  merge_all();
  return !loses_a_bucket(min_count_by_coverage());
}

Accumulator::Result Accumulator::finish() {
  merge_all();
  const SketchParams& params = recipe_.params;
  Result result{std::vector<Score>(params.buckets), frequent_};
  if (lists_.empty()) {
    std::ranges::transform(bars_, result.scores.begin(), [&](uint64_t bar) { return score_of_smallest(bar, params); });
    return result;
  }
  const auto winner = [&](const std::vector<Counted>& list) { return first_with_count(list, result.min_count); };
  if (recipe_.min_count == Recipe::kByCoverage) result.min_count = min_count_by_coverage();
  for (; loses_a_bucket(result.min_count); --result.min_count) {
    if (recipe_.min_count == Recipe::kByCoverage) continue;
    throw TooFewFrequentKmers(
        fmt::format("too few k-mers occur {} times to find them all in bounded memory; lower min_count", frequent_));
  }
  std::ranges::transform(lists_, result.scores.begin(), [&](const std::vector<Counted>& list) {
    return winner(list) != list.end() ? score_of(winner(list)->hash, params) : Score{0};
  });
  if (recipe_.min_count == Recipe::kByCoverage && result.min_count == frequent_) {
    const SampledDepths sample = sample_depths();
    result.count_above_errors = count_above_errors(sample, depth_below_plasmids(sample, params.k), frequent_, params.k);
  }
  return result;
}

std::vector<uint16_t> Accumulator::depths(int min_count) const {
  std::vector<uint16_t> all;
  for (const std::vector<Counted>& list : lists_) {
    const auto winner = first_with_count(list, min_count);
    all.push_back(winner != list.end() ? std::min<uint64_t>(winner->count, UINT16_MAX) : 0);
  }
  return all;
}

}  // namespace kindb
