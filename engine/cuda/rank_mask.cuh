// The rank-mask comparison on the GPU; docs/architecture.md explains the method.
#pragma once

#include "engine/cuda/sink.cuh"

namespace kindb::cuda {

constexpr int kTileQueries = 127;  // so that a rank code fits a byte
constexpr int kBlockRefs = 384;

// Rows turned bucket-major, with a bit for each empty bucket.
struct Columns {
  Columns(const Stream& stream, RowList rows, int buckets);
  static size_t bytes_per_row(int buckets) { return buckets * sizeof(Score) + buckets / 8 + sizeof(uint32_t); }

  RowList rows;
  uint32_t pitch;               // a multiple of kBlockRefs
  Array<Score> scores;          // [bucket][pitch]
  Array<uint32_t> empty_bits;   // [bucket / 32][pitch]
  Array<uint32_t> empty_count;  // [pitch]
};

// Device memory that compare_by_rank_mask takes for each tile of queries.
size_t rank_mask_bytes_per_tile(int buckets, size_t refs);

// Offers every pair whose reference is in `ref_blocks`, counted in kBlockRefs. With `both_ways`, only pairs
// with ref < query are compared, and are offered to both.
void compare_by_rank_mask(const Stream& stream, const Columns& queries, const Columns& refs, Range ref_blocks,
                          int buckets, bool both_ways, const Sink& sink);

// The same for few pairs, one warp each.
void compare_directly(const Stream& stream, RowList queries, RowList refs, int buckets, bool both_ways,
                      const Sink& sink);

}  // namespace kindb::cuda
