#include <cuda_pipeline.h>

#include <cub/block/block_scan.cuh>

#include "engine/cuda/adders.cuh"
#include "engine/cuda/rank_mask.cuh"

namespace kindb::cuda {
namespace {

constexpr int kRanks = kTileQueries + 1;
constexpr int kTilesRankedTogether = 4;
constexpr int kRankThreads = kTilesRankedTogether * kRanks;

struct ColumnsView {
  const Score* scores;
  const uint32_t* empty_bits;
  const uint32_t* empty_count;
  const uint32_t* ordinals;
  uint32_t count;
  uint32_t pitch;

  ColumnsView(const Columns& columns, uint32_t first, uint32_t end)
      : scores(columns.scores.data() + first),
        empty_bits(columns.empty_bits.data() + first),
        empty_count(columns.empty_count.data() + first),
        ordinals(columns.rows.ordinals + first),
        count(std::min(end, columns.rows.count) - first),
        pitch(columns.pitch) {}
};

// For one tile and bucket, mask d holds the queries with one of the tile's d smallest scores. A reference's code is
// twice the number of distinct scores below its own, plus one if one is equal.
struct Tables {
  uint4* masks;    // [tile][bucket / 8][d][bucket % 8]: eight buckets interleave, one in each 16-byte group of banks
  uint8_t* codes;  // [tile][bucket][pitch]
  uint32_t pitch;
  int tiles;
  int buckets;
  // Not a constant, which would be multiplied by a shift, in the unit that the adders keep busy.
  uint32_t rank_bytes = 8 * sizeof(uint4);
};

// One block a bucket and four tiles. Each reference is ranked once among all their scores, by a presence bitmap with
// prefix counts, and a second lookup turns that into the four codes.
__global__ void __launch_bounds__(kRankThreads) rank_refs(ColumnsView queries, ColumnsView refs, Tables tables) {
  using Scan = cub::BlockScan<uint32_t, kRankThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan;
  __shared__ alignas(16) uint32_t cells[4096];                  // 16 presence bits, below twice the count before them
  __shared__ uint32_t tiles_with_rank[kRankThreads];            // a byte a tile
  __shared__ alignas(8) uint32_t tile_codes[2 * kRankThreads];  // a byte a tile
  __shared__ alignas(16) uint32_t masks[kRankThreads / 32][kRanks];  // [tile and word][d]
  const int t = threadIdx.x, lane = t % 32, warp = t / 32, bucket = blockIdx.y;
  const int first_tile = blockIdx.x * kTilesRankedTogether, tile = t / kRanks;
  const uint32_t query = (first_tile + tile) * kTileQueries + t % kRanks;
  const bool has_query = t % kRanks < kTileQueries && query < queries.count;
  const uint32_t score = has_query ? queries.scores[size_t(bucket) * queries.pitch + query] : 0;

  auto* cell_quads = reinterpret_cast<uint4*>(cells);
  auto& mask_quad = reinterpret_cast<uint4*>(masks[warp])[lane];
  cell_quads[t] = cell_quads[t + kRankThreads] = mask_quad = {};
  tiles_with_rank[t] = 0;
  __syncthreads();
  if (has_query) atomicOr(&cells[score >> 4], 1U << (score & 15));
  __syncthreads();
  uint4 quads[2] = {cell_quads[2 * t], cell_quads[2 * t + 1]};
  uint32_t before = 0;
  for (const uint4& quad : quads) before += __popc(quad.x | quad.y << 16) + __popc(quad.z | quad.w << 16);
  Scan(scan).ExclusiveSum(before, before);
  const auto counted = [&](uint32_t bits) {
    const uint32_t cell = bits | before << 17;
    before += __popc(bits);
    return cell;
  };
  for (int i = 0; i < 2; ++i) {
    cell_quads[2 * t + i] = {counted(quads[i].x), counted(quads[i].y), counted(quads[i].z), counted(quads[i].w)};
  }
  __syncthreads();
  const auto shared_code = [&](uint32_t low_half) {
    const uint32_t cell = cells[low_half >> 4 & 4095], up_to = cell << (31 - (low_half & 15));
    return (cell >> 16) + 2 * __popc(up_to) - (up_to >> 31);
  };
  const uint32_t own_code = shared_code(score);
  if (has_query) atomicOr(&tiles_with_rank[own_code / 2], 1U << 8 * tile);
  __syncthreads();
  uint32_t below = 0;
  Scan(scan).ExclusiveSum(tiles_with_rank[t], below);
  reinterpret_cast<uint2*>(tile_codes)[t] = {2 * below, 2 * below + tiles_with_rank[t]};
  __syncthreads();

  // A warp holds one word of a tile's masks: each query sets its bit at its rank, and a scan carries it upwards.
  if (has_query) atomicOr(&masks[warp][(tile_codes[own_code] >> 8 * tile & 255) / 2 + 1], 1U << lane);
  __syncwarp();
  uint4 quad = mask_quad;
  quad.y |= quad.x;
  quad.z |= quad.y;
  quad.w |= quad.z;
  uint32_t so_far = quad.w;
  for (int step = 1; step < 32; step *= 2) so_far |= __shfl_up_sync(kAllLanes, so_far, step);
  so_far ^= quad.w;  // a query's bit is set at one rank only, so this leaves the lanes before
  mask_quad = {quad.x | so_far, quad.y | so_far, quad.z | so_far, quad.w | so_far};
  __syncthreads();
  if (first_tile + tile < tables.tiles) {
    const int d = t % kRanks, word = tile * 4;
    tables.masks[((size_t(first_tile + tile) * tables.buckets + bucket) / 8 * kRanks + d) * 8 + bucket % 8] = {
        masks[word][d], masks[word + 1][d], masks[word + 2][d], masks[word + 3][d]};
  }

  const auto* column = reinterpret_cast<const uint4*>(refs.scores + size_t(bucket) * refs.pitch);
  const size_t tile_stride = size_t(tables.buckets) * tables.pitch / 8;
  auto* out = reinterpret_cast<uint2*>(tables.codes + size_t(bucket) * tables.pitch) + first_tile * tile_stride;
  const int tiles_here = tables.tiles - first_tile;
  // Four references' codes, from a word a reference to a word a tile.
  const auto by_tile = [&](uint32_t first_two, uint32_t last_two) {
    const uint32_t a = tile_codes[shared_code(first_two)], b = tile_codes[shared_code(first_two >> 16)];
    const uint32_t c = tile_codes[shared_code(last_two)], d = tile_codes[shared_code(last_two >> 16)];
    const uint32_t ab_low = __byte_perm(a, b, 0x5140), ab_high = __byte_perm(a, b, 0x7362);
    const uint32_t cd_low = __byte_perm(c, d, 0x5140), cd_high = __byte_perm(c, d, 0x7362);
    return uint4{__byte_perm(ab_low, cd_low, 0x5410), __byte_perm(ab_low, cd_low, 0x7632),
                 __byte_perm(ab_high, cd_high, 0x5410), __byte_perm(ab_high, cd_high, 0x7632)};
  };
#pragma unroll 2
  for (uint32_t i = t; i < tables.pitch / 8; i += kRankThreads) {
    const uint4 scores = __ldg(column + i);
    const uint4 first = by_tile(scores.x, scores.y), last = by_tile(scores.z, scores.w);
    __stcs(out + i, {first.x, last.x});
    if (tiles_here > 1) __stcs(out + tile_stride + i, {first.y, last.y});
    if (tiles_here > 2) __stcs(out + 2 * tile_stride + i, {first.z, last.z});
    if (tiles_here > 3) __stcs(out + 3 * tile_stride + i, {first.w, last.w});
  }
}

// One binary digit of two counters a query: four words for buckets below the reference, four for those not above.
using Plane = Digit<8>;

__device__ __forceinline__ Plane plane_of(uint4 below, uint4 not_above) {
  return {{below.x, below.y, below.z, below.w, not_above.x, not_above.y, not_above.z, not_above.w}};
}

__device__ __forceinline__ void transpose_bits(uint32_t (&rows)[32]) {
#pragma unroll
  for (int span = 1; span < 32; span *= 2) {
    const uint32_t low = 0xFFFFFFFFU / ((1U << span) + 1);
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      if ((i & span) != 0) continue;
      const uint32_t a = rows[i], b = rows[i + span];
      if (span >= 8) {  // whole bytes move in one instruction
        rows[i] = __byte_perm(a, b, span == 8 ? 0x6240 : 0x5410);
        rows[i + span] = __byte_perm(a, b, span == 8 ? 0x7351 : 0x7632);
      } else {
        rows[i] = (a & low) | (b << span & ~low);
        rows[i + span] = (a >> span & low) | (b & ~low);
      }
    }
  }
}

template <int Levels>
struct Stage {
  static constexpr int kBuckets = 1 << Levels;
  uint4 masks[kBuckets / 8][kRanks][8];
  uint8_t codes[kBuckets][kBlockRefs + 32];  // the padding puts the rows that one warp reads on different banks
};

// Brings the stages into two buffers in turn. Every thread of the block calls await, refill and release for each stage,
// in that order.
template <int Levels>
class StageLoader {
 public:
  using Buffer = Stage<Levels>;
  static constexpr int kBarriers = 3;

  // `codes` are those of the block's first reference, in the first bucket.
  __device__ StageLoader(Buffer* buffers, uint64_t* barriers, const uint4* masks, const uint8_t* codes, uint32_t pitch,
                         int steps)
      : buffers_(buffers), barriers_(barriers), masks_(masks), codes_(codes), pitch_(pitch), steps_(steps) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < kBarriers) {
      const uint32_t arrivals = threadIdx.x == kReleased ? kBlockRefs / 32 : 1;
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier(threadIdx.x)), "r"(arrivals) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
#endif
    start(0);
  }

#if __CUDA_ARCH__ >= 900
  // Hopper has an engine for these copies, which leaves the threads' own path to shared memory free. No warp waits for
  // the others until it is some way into a stage, so the units stay busy while the last one ends the stage before.
  __device__ void await(int step) const { wait_for(step % 2, step / 2); }

  __device__ void refill(int step) {
    if (step != 0) wait_for(kReleased, step - 1);
    if (step + 1 < steps_) start(step + 1);
  }

  __device__ void release() const {
    __syncwarp();
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier(kReleased)) : "memory");
  }

 private:
  static constexpr int kReleased = 2;  // the other barriers tell that a buffer is full

  __device__ uint32_t barrier(int number) const { return __cvta_generic_to_shared(barriers_ + number); }

  __device__ void wait_for(int number, int phase) const {
    for (uint32_t passed = 0; passed == 0;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(passed)
                   : "r"(barrier(number)), "r"(phase % 2)
                   : "memory");
    }
  }

  __device__ void start(int step) {
    constexpr int kThreadsPerRow = kBlockRefs / Buffer::kBuckets;
    Buffer& buffer = buffers_[step % 2];
    const uint32_t full = barrier(step % 2), row = threadIdx.x / kThreadsPerRow;
    const auto copy = [&](void* to, const void* from, uint32_t bytes) {
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                       static_cast<uint32_t>(__cvta_generic_to_shared(to))),
                   "l"(from), "r"(bytes), "r"(full)
                   : "memory");
    };
    if (threadIdx.x == 0) {
      constexpr uint32_t kBytes = sizeof buffer.masks + Buffer::kBuckets * kBlockRefs;
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(kBytes) : "memory");
      copy(buffer.masks, masks_ + step * kMasks, sizeof buffer.masks);
    }
    if (threadIdx.x % kThreadsPerRow == 0) copy(buffer.codes[row], codes_of(step, row), kBlockRefs);
  }
#else
  __device__ void await(int step) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (step + 1 < steps_) start(step + 1);
  }
  __device__ void refill(int) const {}
  __device__ void release() const {}

 private:
  __device__ void start(int step) {
    constexpr int kRowPieces = kBlockRefs / 16;
    const int t = threadIdx.x, column = t % kRowPieces * 16;
    Buffer& buffer = buffers_[step % 2];
#pragma unroll
    for (int i = 0; i < kMasks; i += kBlockRefs) {
      if (i + kBlockRefs <= kMasks || i + t < kMasks)
        __pipeline_memcpy_async(&buffer.masks[0][0][0] + i + t, masks_ + step * kMasks + i + t, 16);
    }
#pragma unroll
    for (int row = 0; row < Buffer::kBuckets; row += 16)
      __pipeline_memcpy_async(&buffer.codes[row + t / kRowPieces][column],
                              codes_of(step, row + t / kRowPieces) + column, 16);
    __pipeline_commit();
  }
#endif

  static constexpr int kMasks = Buffer::kBuckets * kRanks;

  __device__ const uint8_t* codes_of(int step, uint32_t row) const {
    return codes_ + size_t{step * Buffer::kBuckets + row} * pitch_;
  }

  Buffer* buffers_;
  [[maybe_unused]] uint64_t* barriers_;
  const uint4* masks_;
  const uint8_t* codes_;
  uint32_t pitch_;
  int steps_;
};

// A carry out of a stage, for each thread.
struct WaitingCarry {
  static constexpr int kMostLevels = 3;
  static_assert(kMinBuckets % (32 << kMostLevels) == 0, "none may be left waiting after the last stage");
  uint4 halves[2][kBlockRefs];
};

// Adds the carry out of a stage to the higher digits. In the first few it waits for the next carry, as far as there is
// shared memory, since one adder then takes both.
template <int Count>
__device__ __forceinline__ void add_carry(Plane* planes, Plane carry, int step, WaitingCarry* waiting,
                                          int waiting_levels) {
#pragma unroll
  for (int level = 0; level < WaitingCarry::kMostLevels; ++level) {
    Plane partner{};
    if (level < waiting_levels) {
      uint4 &low = waiting[level].halves[0][threadIdx.x], &high = waiting[level].halves[1][threadIdx.x];
      if ((step >> level & 1) == 0) {
        low = {carry.words[0], carry.words[1], carry.words[2], carry.words[3]};
        high = {carry.words[4], carry.words[5], carry.words[6], carry.words[7]};
        return;
      }
      partner = plane_of(low, high);
    }
    carry = carry_save(planes[level], carry, partner);
  }
  ripple<Count - WaitingCarry::kMostLevels>(planes + WaitingCarry::kMostLevels, carry);
}

// The pairs that may be hits. Offering one waits on device memory several times, so they are gathered here and then
// offered by all threads at once. This takes the stages' place when the adding is done.
struct Report {
  static constexpr int kCapacity = 32 * kBlockRefs;
  uint32_t counts[kCapacity];  // below, and in the upper half not above
  uint16_t pairs[kCapacity];   // query * kBlockRefs + reference
  int needed[kRanks];
  int size;
};

__device__ int count_both_empty(const ColumnsView& queries, uint32_t q, const ColumnsView& refs, uint32_t r,
                                int buckets) {
  int both = 0;
  for (size_t word = 0; word < buckets / 32; ++word) {
    both += __popc(queries.empty_bits[word * queries.pitch + q] & refs.empty_bits[word * refs.pitch + r]);
  }
  return both;
}

// Called by the whole block, whose first query and reference these are.
__device__ __forceinline__ void offer_report(Report& report, const ColumnsView& queries, uint32_t first_query,
                                             const ColumnsView& refs, uint32_t first_ref, int buckets, bool both_ways,
                                             const Sink& sink) {
  __syncthreads();
  for (int at = threadIdx.x; at < report.size; at += kBlockRefs) {
    const uint32_t q = first_query + report.pairs[at] / kBlockRefs, r = first_ref + report.pairs[at] % kBlockRefs;
    const uint32_t query = queries.ordinals[q], ref = refs.ordinals[r], both = report.counts[at];
    if (both_ways && ref >= query) continue;
    const int both_empty =
        refs.empty_count[r] != 0 && queries.empty_count[q] != 0 ? count_both_empty(queries, q, refs, r, buckets) : 0;
    const Counts pair = make_counts(buckets, both & 0xFFFF, buckets - (both >> 16), both_empty);
    if (pair.equal >= report.needed[q - first_query]) sink.offer(query, ref, pair);
    if (both_ways) sink.offer(ref, query, mirrored(pair));
  }
  __syncthreads();
  if (threadIdx.x == 0) report.size = 0;
  __syncthreads();
}

// One block a tile and kBlockRefs references, one thread a reference. The masks and codes of a stage of buckets arrive
// in shared memory while the stage before is added.
template <int StageLevels, int Planes>
__global__ void __launch_bounds__(kBlockRefs, 1)
    add_masks(__grid_constant__ const ColumnsView queries, __grid_constant__ const ColumnsView refs, Tables tables,
              int waiting_levels, bool both_ways, __grid_constant__ const Sink sink) {
  extern __shared__ uint4 memory[];
  using Buffer = Stage<StageLevels>;
  constexpr int kStageBuckets = Buffer::kBuckets, kGroups = kStageBuckets / 8;
  const int t = threadIdx.x, tile = blockIdx.y, buckets = tables.buckets;
  const uint32_t first_query = tile * kTileQueries, tile_size = min(kTileQueries, queries.count - first_query);
  const uint32_t r = blockIdx.x * kBlockRefs + t;

  bool wanted = false;
  if (t < tile_size) {
    const uint32_t query = queries.ordinals[first_query + t], lowest = refs.ordinals[r - t];
    const Range skip = sink.excluded_for(query);
    wanted = both_ways
                 ? lowest < query
                 : !skip.contains(lowest) || !skip.contains(refs.ordinals[min(r - t + kBlockRefs, refs.count) - 1]);
  }
  if (!__syncthreads_or(wanted)) return;

  auto* stages = reinterpret_cast<Buffer*>(memory);
  auto* waiting = reinterpret_cast<WaitingCarry*>(stages + 2);
  StageLoader<StageLevels> loader(
      stages, reinterpret_cast<uint64_t*>(waiting + waiting_levels), tables.masks + size_t(tile) * buckets * kRanks,
      tables.codes + size_t(tile) * buckets * tables.pitch + (r - t), tables.pitch, buckets / kStageBuckets);

  Plane planes[Planes] = {};
#pragma unroll 1
  for (int step = 0; step < buckets / kStageBuckets; ++step) {
    loader.await(step);
    const Buffer& stage = stages[step & 1];
    const Plane carry = add_bits<StageLevels, 0>(planes, [&](int i) {
      if (i == kStageBuckets / 4) loader.refill(step);
      // Each lane takes eight buckets in its own order, so that no two lanes read one bank.
      const int group = i % kGroups, slot = (i / kGroups ^ t) & 7;
      const uint32_t code = stage.codes[group * 8 + slot][t];
      const auto mask = [&](uint32_t rank) {
        const uint32_t offset = rank * tables.rank_bytes + ((step & 1) * sizeof(Buffer) + slot * sizeof(uint4));
        return *reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(stages[0].masks[group]) + offset);
      };
      return plane_of(mask(code >> 1), mask(code - (code >> 1)));
    });
    loader.release();
    add_carry<Planes - StageLevels>(planes + StageLevels, carry, step, waiting, waiting_levels);
  }

  __syncthreads();
  auto& report = *reinterpret_cast<Report*>(memory);
  if (t < kRanks) {
    const uint32_t q = first_query + t;
    report.needed[t] = t < tile_size ? sink.needed_equal(queries.ordinals[q], buckets - queries.empty_count[q]) : 0;
  }
  if (t == 0) report.size = 0;
  const int ref_needs =
      both_ways && r < refs.count ? sink.needed_equal(refs.ordinals[r], buckets - refs.empty_count[r]) : INT_MAX;
  __syncthreads();
  int most_gathered = 0;
#pragma unroll 1
  for (int word = 0; word * 32 < tile_size; ++word) {
    uint32_t counts[32] = {};  // below, and in the upper half not above
#pragma unroll
    for (int level = 0; level < Planes; ++level) {
      uint32_t* words = planes[level].words;
      counts[level] = words[0];
      counts[16 + level] = words[4];
      for (int i = 0; i < 7; ++i) words[i] = words[i + 1];  // registers cannot be indexed by `word`
    }
    transpose_bits(counts);
    uint32_t promising = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const int lower = counts[i] & 0xFFFF, not_higher = counts[i] >> 16, same = not_higher - lower;
      const bool passes = same >= min(ref_needs, report.needed[word * 32 + i]) &&
                          sink.criteria.wkid_within_reach(same, min(lower, buckets - not_higher));
      promising |= (passes ? 1U : 0U) << i;
    }
    if (r >= refs.count) promising = 0;
    if (const int real = tile_size - word * 32; real < 32) promising &= (1U << real) - 1;
    const int most_coming = 32 * __syncthreads_count(promising != 0);
    if (most_gathered + most_coming > Report::kCapacity) {
      offer_report(report, queries, first_query, refs, r - t, buckets, both_ways, sink);
      most_gathered = 0;
    }
    most_gathered += most_coming;
    const int from_warp = __reduce_add_sync(kAllLanes, __popc(promising));
    if (from_warp == 0) continue;
    int at = __shfl_sync(kAllLanes, t % 32 == 0 ? atomicAdd(&report.size, from_warp) : 0, 0);
#pragma unroll
    for (int i = 0; i < 32; ++i) {  // query by query, so that writing every pair's cell coalesces
      const unsigned lanes = __ballot_sync(kAllLanes, promising >> i & 1);
      if ((promising >> i & 1) != 0) {
        const int mine = at + __popc(lanes & ((1U << t % 32) - 1));
        report.counts[mine] = counts[i];
        report.pairs[mine] = (word * 32 + i) * kBlockRefs + t;
      }
      at += __popc(lanes);
    }
  }
  if (most_gathered != 0) offer_report(report, queries, first_query, refs, r - t, buckets, both_ways, sink);
}

size_t shared_bytes_allowed() {
  int device = 0, bytes = 0;
  check(cudaGetDevice(&device), "reading its properties");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), "reading its properties");
  return bytes;
}

template <int StageLevels, int Planes>
void launch_adding(const Stream& stream, const ColumnsView& queries, const ColumnsView& refs, const Tables& tables,
                   bool both_ways, const Sink& sink) {
  constexpr size_t kStageBytes =
      2 * sizeof(Stage<StageLevels>) + StageLoader<StageLevels>::kBarriers * sizeof(uint64_t);
  static_assert(kStageBytes >= sizeof(Report));
  const int waiting_levels =
      std::min<int>((shared_bytes_allowed() - kStageBytes) / sizeof(WaitingCarry), WaitingCarry::kMostLevels);
  const size_t bytes = kStageBytes + waiting_levels * sizeof(WaitingCarry);
  allow_shared_memory(add_masks<StageLevels, Planes>, bytes);
  add_masks<StageLevels, Planes><<<dim3(tables.pitch / kBlockRefs, tables.tiles), kBlockRefs, bytes, stream>>>(
      queries, refs, tables, waiting_levels, both_ways, sink);
  check_launch("adding masks");
}

}  // namespace

size_t rank_mask_bytes_per_tile(int buckets, size_t refs) {
  return buckets * (kRanks * sizeof(uint4) + round_up(refs, kBlockRefs));
}

void compare_by_rank_mask(const Stream& stream, const Columns& query_columns, const Columns& ref_columns,
                          Range ref_blocks, int buckets, bool both_ways, const Sink& sink) {
  const ColumnsView queries(query_columns, 0, query_columns.rows.count);
  const ColumnsView refs(ref_columns, ref_blocks.begin * kBlockRefs, ref_blocks.end * kBlockRefs);
  const size_t tiles = divide_up(queries.count, kTileQueries), pitch = size_t{ref_blocks.size()} * kBlockRefs;
  const Array<uint4> masks(stream, tiles * buckets * kRanks);
  const Array<uint8_t> codes(stream, tiles * buckets * pitch);
  const Tables tables{masks.data(), codes.data(), static_cast<uint32_t>(pitch), static_cast<int>(tiles), buckets};
  rank_refs<<<dim3(divide_up(tiles, kTilesRankedTogether), buckets), kRankThreads, 0, stream>>>(queries, refs, tables);
  check_launch("ranking references");
  // Counters for more than 2,048 buckets leave too few registers for long stages.
  if (buckets <= 2048 && shared_bytes_allowed() >= 2 * sizeof(Stage<5>)) {
    launch_adding<5, 12>(stream, queries, refs, tables, both_ways, sink);
  } else {
    launch_adding<4, 14>(stream, queries, refs, tables, both_ways, sink);
  }
}

}  // namespace kindb::cuda
