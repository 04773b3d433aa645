#include <algorithm>

#include "engine/search/backend.h"
#include "engine/search/costs.h"
#include "engine/search/cpu_collector.h"
#include "engine/search/index.h"
#include "engine/simd/compare.h"
#include "engine/simd/rank_mask.h"

namespace kindb {
namespace {

using simd::RankMask;
using Ordinals = std::span<const uint32_t>;

// Some rows, verified and ready to compare.
struct Rows {
  Ordinals ordinals;
  std::vector<const Score*> scores;
  std::vector<uint8_t> has_empty;

  Rows(const RowSet& set, Ordinals chosen, bool find_empties) : ordinals(chosen) {
    scores.reserve(chosen.size());
    for (const uint32_t ordinal : chosen) {
      scores.push_back(set.row(ordinal));
      if (find_empties) has_empty.push_back(simd::count_empty(scores.back(), set.params().buckets) != 0 ? 1 : 0);
    }
  }
};

Ordinals piece_of(Ordinals all, size_t number, size_t length) {
  return all.subspan(number * length, std::min(length, all.size() - number * length));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Runtime& runtime, const SearchRequest& request)
      : runtime(runtime), request(request), rank_masks_(runtime.settings().threads) {
    // Tables are rebuilt for each chunk of references, so a tight memory limit cuts threads before it cuts chunks.
    const int buckets = request.buckets();
    const size_t budget = runtime.settings().memory / 2, fixed = RankMask::fixed_bytes(buckets);
    const size_t per_ref = RankMask::bytes_per_ref(buckets);
    scanners = std::clamp<size_t>(budget / (fixed + kSmallestChunk * per_ref), 1, rank_masks_.size());
    const size_t affordable = (budget / scanners - std::min(fixed, budget / scanners)) / per_ref;
    chunk = std::min<size_t>(std::clamp(affordable, kSmallestChunk / 4, kLargestChunk * 2048 / std::max(buckets, 2048)),
                             request.refs->size());
  }

  [[nodiscard]] Limits limits() const override { return host_limits(runtime.settings(), request); }
  std::unique_ptr<Batch> begin(Range queries, std::stop_token stop) override;

  RankMask& rank_mask(size_t scanner) {
    if (!rank_masks_[scanner]) rank_masks_[scanner] = std::make_unique<RankMask>(request.buckets(), chunk);
    return *rank_masks_[scanner];
  }

  Runtime& runtime;
  const SearchRequest& request;
  size_t scanners;
  size_t chunk;

 private:
  static constexpr size_t kSmallestChunk = 1024;
  static constexpr size_t kLargestChunk = 8192;

  std::vector<std::unique_ptr<RankMask>> rank_masks_;
  std::array<std::vector<std::byte>, 2> cells_;
  size_t batches_ = 0;
};

class CpuBatch final : public Batch {
 public:
  CpuBatch(CpuBackend& backend, Range queries, std::vector<std::byte>& cells, std::stop_token stop)
      : backend_(backend),
        request_(backend.request),
        buckets_(request_.buckets()),
        stop_(std::move(stop)),
        collector_(request_, queries, backend.limits().hits, cells) {}

  void scan(Ordinals queries, Ordinals refs) override { compare_all(queries, refs, /*both_ways=*/false); }
  void scan_both_ways(Ordinals rows) override { compare_all(rows, rows, /*both_ways=*/true); }

  void walk(size_t block, Ordinals queries, std::span<const Range> skipped) override {
    constexpr size_t kQueriesPerTask = 8;
    const size_t threads = backend_.runtime.settings().threads;
    // A lone query has no other work to share out, so its blocks are walked together when the batch finishes.
    if (queries.size() < threads * kQueriesPerTask) {
      for (size_t i = 0; i < queries.size(); ++i) deferred_.push_back({block, queries[i], skipped[i]});
      return;
    }
    backend_.runtime.parallel_for(divide_up(queries.size(), kQueriesPerTask), [&](size_t task, int) {
      for (size_t i = task * kQueriesPerTask; i < std::min(queries.size(), (task + 1) * kQueriesPerTask); ++i) {
        walk_one({block, queries[i], skipped[i]});
      }
    });
  }

  Tile finish() override {
    backend_.runtime.parallel_for(deferred_.size(), [&](size_t walk, int) { walk_one(deferred_[walk]); });
    return collector_.finish(backend_.runtime, stop_);
  }

  [[nodiscard]] uint64_t candidates_compared() const override { return candidates_; }

 private:
  struct Walk {
    size_t block;
    uint32_t query;
    Range skipped;
  };

  void offer(uint32_t query, uint32_t ref, Counts counts, bool both_ways) {
    if (both_ways && ref <= query) return;
    collector_.offer(query, ref, counts);
    if (both_ways) collector_.offer(ref, query, mirrored(counts));
  }

  // The first of `refs` that any of `queries` is paired with.
  [[nodiscard]] size_t first_wanted(Ordinals queries, Ordinals refs, bool both_ways) const {
    return std::ranges::lower_bound(refs, both_ways ? queries.front() + 1 : request_.first_ref(queries)) - refs.begin();
  }

  void compare_all(Ordinals queries, Ordinals refs, bool both_ways) {
    refs = refs.subspan(first_wanted(queries, refs, both_ways));
    if (refs.empty()) return;
    // Whole tiles go by rank-mask if there are references enough to repay their tables; a thin last tile may not.
    size_t masked = queries.size() - queries.size() % RankMask::kTile;
    if (!rank_mask_pays(RankMask::kTile, refs.size())) {
      masked = 0;
    } else if (rank_mask_pays(queries.size() - masked, refs.size())) {
      masked = queries.size();
    }
    if (masked != 0) compare_by_rank_mask(queries.first(masked), refs, both_ways);
    if (masked != queries.size()) compare_directly(queries.subspan(masked), refs, both_ways);
  }

  void compare_directly(Ordinals queries, Ordinals refs, bool both_ways) {
    constexpr size_t kQueryPiece = 64, kRefPiece = 256, kRefsInCache = 4;
    const size_t query_pieces = divide_up(queries.size(), kQueryPiece);
    backend_.runtime.parallel_for(query_pieces * divide_up(refs.size(), kRefPiece), [&](size_t task, int) {
      throw_if_stopped(stop_);
      const Ordinals some_queries = piece_of(queries, task % query_pieces, kQueryPiece);
      Ordinals some_refs = piece_of(refs, task / query_pieces, kRefPiece);
      some_refs = some_refs.subspan(first_wanted(some_queries, some_refs, both_ways));
      if (some_refs.empty()) return;
      const Rows ours(*request_.queries, some_queries, /*find_empties=*/true);
      for (size_t group = 0; group * kRefsInCache < some_refs.size(); ++group) {
        const Ordinals ordinals = piece_of(some_refs, group, kRefsInCache);
        std::array<const Score*, kRefsInCache> theirs{};
        std::array<Counts, kRefsInCache> counts{};
        std::ranges::transform(ordinals, theirs.begin(), [&](uint32_t ref) { return request_.refs->row(ref); });
        for (size_t q = 0; q < some_queries.size(); ++q) {
          simd::compare_direct(ours.scores[q], ours.has_empty[q] != 0, std::span(theirs).first(ordinals.size()),
                               buckets_, counts.data());
          for (size_t r = 0; r < ordinals.size(); ++r) {
            if (counts[r].equal >= request_.criteria.min_equal)
              offer(some_queries[q], ordinals[r], counts[r], both_ways);
          }
        }
      }
    });
  }

  // Tasks go chunk by chunk, so that a scanner seldom has to transpose new references.
  void compare_by_rank_mask(Ordinals queries, Ordinals refs, bool both_ways) {
    const size_t tiles = divide_up(queries.size(), RankMask::kTile);
    const size_t chunks = std::max(divide_up(refs.size(), backend_.chunk),
                                   std::min(backend_.scanners / tiles, divide_up(refs.size(), 1024)));
    const size_t chunk_length = divide_up(refs.size(), chunks), tasks = tiles * divide_up(refs.size(), chunk_length);
    std::atomic<size_t> next = 0;
    backend_.runtime.parallel_for(std::min(backend_.scanners, tasks), [&](size_t scanner, int) {
      RankMask& rank_mask = backend_.rank_mask(scanner);
      std::optional<Rows> theirs;
      for (size_t task = next++; task < tasks; task = next++) {
        const Ordinals tile = piece_of(queries, task % tiles, RankMask::kTile);
        const Ordinals chunk = piece_of(refs, task / tiles, chunk_length);
        const size_t first = first_wanted(tile, chunk, both_ways);
        if (first == chunk.size()) continue;
        throw_if_stopped(stop_);
        if (!theirs || theirs->ordinals.data() != chunk.data()) {
          rank_mask.set_refs(theirs.emplace(*request_.refs, chunk, /*find_empties=*/true).scores);
        }
        compare_tile(rank_mask, Rows(*request_.queries, tile, /*find_empties=*/true), *theirs, first, both_ways);
      }
    });
  }

  void compare_tile(RankMask& rank_mask, const Rows& ours, const Rows& theirs, size_t first, bool both_ways) {
    const Criteria& criteria = request_.criteria;
    rank_mask.compare(
        ours.scores, first, criteria.min_equal, stop_, [&](size_t r, std::span<const RankMask::Match> matches) {
          for (const auto [q, lower, same] : matches) {
            const int higher = buckets_ - lower - same;
            if (!criteria.wkid_within_reach(same, std::min<int>(lower, higher))) continue;
            const int both_empty = (ours.has_empty[q] & theirs.has_empty[r]) != 0 && same != 0
                                       ? simd::count_both_empty(ours.scores[q], theirs.scores[r], buckets_)
                                       : 0;
            offer(ours.ordinals[q], theirs.ordinals[r], make_counts(buckets_, lower, higher, both_empty), both_ways);
          }
        });
  }

  void walk_one(const Walk& walk) {
    throw_if_stopped(stop_);
    const SketchBlock& block = *request_.refs->blocks()[walk.block];
    const Score* query = request_.queries->row(walk.query);
    const int filled = buckets_ - simd::count_empty(query, buckets_);
    const int needed = collector_.needed_equal(walk.query, filled);
    if (needed > filled) return;
    const WalkExtent extent(buckets_, needed);
    alignas(64) std::array<uint8_t, kMaxBlockRows + 1> all_counters;
    const std::span counters(all_counters.data(), round_up(block.rows, 64));
    std::ranges::fill(counters, 0);
    block.index->count_matches(query, {0, static_cast<uint32_t>(extent.buckets)}, walk.skipped, counters.data());
    std::vector<uint32_t> positions;
    simd::find_at_least(counters, extent.needed, positions);
    // The likeliest go first, so that a top-k bar rises early and spares the rest.
    if (request_.top_k != 0) std::ranges::sort(positions, std::greater(), [&](uint32_t at) { return counters[at]; });
    const auto ordinals = request_.refs->ordinals(walk.block);
    uint64_t compared = 0;
    for (const uint32_t position : positions) {
      const int most_equal = counters[position] < WalkExtent::kMostCounted ? counters[position] : buckets_;
      if (most_equal < collector_.needed_equal(walk.query, filled)) break;
      const uint32_t slot = block.index->slot(position), ref = ordinals[slot];
      if (ref == RowSet::kAbsent || request_.excluded_for(walk.query).contains(ref)) continue;
      ++compared;
      if (out_of_reach(query, block, slot, most_equal)) continue;
      collector_.offer(walk.query, ref, simd::compare_pair(query, block.row(slot), buckets_));
    }
    candidates_ += compared;
  }

  // Under an identity threshold most candidates are of the same genus only, which their first buckets prove.
  [[nodiscard]] bool out_of_reach(const Score* query, const SketchBlock& block, uint32_t slot, int most_equal) const {
    for (int seen = kMinBuckets / 2; seen < buckets_; seen *= 2) {
      if (request_.criteria.wkid_within_reach(most_equal, seen / 3)) continue;
      const Counts counts = simd::compare_pair(query, block.scores->read_array<Score>(slot, 0, seen).data(), seen);
      if (!request_.criteria.wkid_within_reach(most_equal, std::min(counts.lower, counts.higher))) return true;
    }
    return false;
  }

  CpuBackend& backend_;
  const SearchRequest& request_;
  int buckets_;
  std::stop_token stop_;
  CpuCollector collector_;
  std::vector<Walk> deferred_;
  std::atomic<uint64_t> candidates_ = 0;
};

std::unique_ptr<Batch> CpuBackend::begin(Range queries, std::stop_token stop) {
  return std::make_unique<CpuBatch>(*this, queries, cells_[batches_++ % 2], std::move(stop));
}

}  // namespace

Backend::Limits host_limits(const Settings& settings, const SearchRequest& request) {
  // Two tiles are alive at a time, and one of them twice while it is gathered.
  const size_t bytes = std::min<size_t>(settings.memory / 8, 256 << 20), refs = request.refs->size();
  constexpr size_t kBytesPerQuery = 96;
  return {.hits = std::max(bytes / sizeof(Hit), refs),
          .cell_bytes = std::max(bytes, refs * request.cell_bytes()),
          .queries = bytes / kBytesPerQuery + 1,
          .can_walk = true};
}

std::unique_ptr<Backend> make_cpu_backend(Runtime& runtime, const SearchRequest& request) {
  return std::make_unique<CpuBackend>(runtime, request);
}

}  // namespace kindb
