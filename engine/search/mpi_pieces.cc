#include "engine/search/mpi_pieces.h"

#include <utility>

#include "engine/ranks/spread.h"
#include "engine/search/index.h"

namespace kindb {

void put_rows(Brief& brief, const RowSet& rows) {
  brief.put(rows.params(), rows.blocks().size());
  for (const auto& block : rows.blocks()) {
    brief.put_identity(block);
    brief.put(block->rows, block->index != nullptr);
    brief.put_records(block->scores, block->rows);
    if (!block->index) continue;
    brief.put_records(block->index->order(), 1);
    brief.put_records(block->index->lists(), block->buckets);
  }
  brief.put(size_t{rows.size()});
  for (uint32_t ordinal = 0; ordinal < rows.size(); ++ordinal) brief.put(rows.location(ordinal));
}

std::shared_ptr<const RowSet> next_rows(Briefing& briefing) {
  const auto params = briefing.next<SketchParams>();
  RowSet::Blocks blocks(briefing.next<size_t>());
  for (auto& block : blocks) {
    const auto identity = briefing.next<uint64_t>();
    SketchBlock fresh{.rows = briefing.next<uint32_t>(), .buckets = params.buckets};
    const bool indexed = briefing.next<bool>();
    fresh.scores = briefing.next_records();
    if (indexed) {
      const auto order = briefing.next_records();
      fresh.index = std::make_shared<BlockIndex>(fresh.rows, order, briefing.next_records());
    }
    // A GPU knows its resident blocks by their addresses.
    block = briefing.identify<SketchBlock>(identity, std::make_shared<SketchBlock>(std::move(fresh)));
  }
  return std::make_shared<RowSet>(params, std::move(blocks), briefing.next<std::vector<RowSet::Location>>());
}

// A scan of fewer queries than a rank-mask tile costs as much as a whole one, and a walk reads all of the index for
// each thread's queries. The most in a piece bounds the results that wait for an earlier one.
std::vector<Range> pieces_of_queries(const SearchRequest& request, const Settings& settings) {
  constexpr size_t kTileQueries = 512, kMostScanned = 8 * kTileQueries, kWalksForThread = 4096;
  const size_t ranks = settings.team->size();
  if (request.queries->size() <= kTileQueries) return {};
  const std::vector<double> pairs = pairs_by_query(request, {0, request.queries->size()});
  if (!Workload(request).on_cpu(settings.threads).by_index)
    return cut_into_pieces(pairs, ranks, kTileQueries, kMostScanned);
  const size_t walks =
      std::min(kWalksForThread * settings.threads, round_up(divide_up(pairs.size(), ranks), kTileQueries));
  return cut_into_pieces(pairs, ranks, walks, walks);
}

void PieceSearch::run(const SearchRequest& request, Range queries, const Poll& poll,
                      const std::function<void(const Tile&, const SearchStats&)>& visit) {
  // Held here, so that an exception stops it.
  std::unique_ptr<Search> search = std::move(idle_);
  if (search) {
    search->resume(queries);
  } else {
    search = std::make_unique<Search>(runtime_, request, queries);
  }
  for (uint64_t compared = search->stats().pairs_compared; const Tile* tile = search->next(poll);) {
    poll();
    SearchStats stats = search->stats();
    stats.pairs_compared -= std::exchange(compared, stats.pairs_compared);
    visit(*tile, stats);
  }
  idle_ = std::move(search);
}

}  // namespace kindb
