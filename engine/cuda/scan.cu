#include <algorithm>

#include "engine/cuda/rank_mask.cuh"
#include "engine/cuda/scan.cuh"

namespace kindb::cuda {

size_t ScanRoom::least_work(int buckets) {
  return 4 * (rank_mask_bytes_per_tile(buckets, kBlockRefs) + kBlockRefs * Columns::bytes_per_row(buckets));
}

ScanRoom ScanRoom::within(size_t work, int buckets, bool refs_resident) {
  constexpr size_t kLargestChunk = 264 * kBlockRefs;  // each chunk ranks the queries again
  const size_t ref_bytes = Columns::bytes_per_row(buckets) + (refs_resident ? 0 : buckets * sizeof(Score)) + 16;
  return {work / 8 * 3, std::clamp<size_t>(work / 4 / ref_bytes / kBlockRefs * kBlockRefs, kBlockRefs, kLargestChunk)};
}

void Scan::compare_all(Ordinals queries, RowList ours, Ordinals refs, bool both_ways) const {
  refs = refs.subspan(std::ranges::lower_bound(refs, request.first_ref(queries)) - refs.begin());
  // A tile costs as much as 8 direct comparisons a reference, and never less than 400,000 of them.
  const bool direct = queries.size() <= 8 || queries.size() * refs.size() <= 400000;
  // Small first chunks set the top-k bars, which keep later chunks from contending for the lists.
  size_t length = collector.keeps_lists() && !direct ? kBlockRefs : room.chunk_refs;
  for (size_t first = 0; first < refs.size(); first += length, length = std::min(8 * length, room.chunk_refs)) {
    const Ordinals chunk = refs.subspan(first, std::min(length, refs.size() - first));
    const OwnedRows theirs = ref_rows(chunk);
    if (direct) {
      pacer.step();
      compare_directly(stream, ours, theirs.list(), request.buckets(), both_ways, collector.sink());
    } else {
      compare_chunk(queries, ours, chunk, theirs.list(), both_ways);
    }
  }
}

void Scan::compare_chunk(Ordinals queries, RowList ours, Ordinals refs, RowList theirs, bool both_ways) const {
  const int buckets = request.buckets();
  const Columns ref_columns(stream, theirs, buckets);
  const size_t query_bytes = Columns::bytes_per_row(buckets);
  const size_t tile_bytes = rank_mask_bytes_per_tile(buckets, refs.size()) + kTileQueries * query_bytes;
  size_t tiles = std::max<size_t>((room.table_bytes - kBlockRefs * query_bytes) / tile_bytes, 1);
  if (tiles > 4) tiles = std::min<size_t>(tiles / 4 * 4, 256);  // four are ranked together
  const auto refs_below = [&](uint32_t ordinal) { return std::ranges::lower_bound(refs, ordinal) - refs.begin(); };
  size_t first = both_ways ? std::ranges::upper_bound(queries, refs.front()) - queries.begin() : 0;
  for (; first < queries.size(); first += tiles * kTileQueries) {
    const Ordinals some = queries.subspan(first, std::min(tiles * kTileQueries, queries.size() - first));
    const size_t begin = both_ways ? 0 : refs_below(request.first_ref(some));
    const size_t end = both_ways ? refs_below(some.back()) : refs.size();
    if (begin >= end) continue;
    pacer.step();
    const Range blocks{static_cast<uint32_t>(begin / kBlockRefs), static_cast<uint32_t>(divide_up(end, kBlockRefs))};
    compare_by_rank_mask(stream, Columns(stream, ours.slice(first, some.size()), buckets), ref_columns, blocks, buckets,
                         both_ways, collector.sink());
  }
}

}  // namespace kindb::cuda
