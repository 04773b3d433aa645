#include <cub/device/device_radix_sort.cuh>

#include "engine/cuda/index.cuh"

namespace kindb::cuda {
namespace {

constexpr size_t kScores = 65536;
constexpr int kSliceBits = 6;
constexpr int kSlice = 1 << kSliceBits;  // buckets sorted together
constexpr int kWalkThreads = 512;

__global__ void list_entries(const Score* block, const uint16_t* slots, uint32_t rows, int buckets, int first_bucket,
                             uint32_t* keys, uint16_t* positions) {
  const uint32_t entry = blockIdx.x * blockDim.x + threadIdx.x, position = entry / kSlice, bucket = entry % kSlice;
  if (position >= rows) return;
  keys[entry] = bucket << 16 | block[size_t{slots[position]} * buckets + first_bucket + bucket];
  positions[entry] = position;
}

// One thread a bucket and score.
__global__ void find_ends(const uint32_t* sorted_keys, uint32_t rows, uint16_t* ends) {
  const uint32_t key = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t* list = sorted_keys + (key >> 16) * rows;
  uint32_t low = 0;
  for (uint32_t high = rows; low < high;) {
    const uint32_t middle = (low + high) / 2;
    if (list[middle] <= key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  ends[key] = low;
}

struct IndexView {
  const uint16_t* slots;
  const uint16_t* ends;
  const uint16_t* positions;
  const Score* block;
  const uint32_t* ordinals;
  uint32_t rows;
  int buckets;
};

// A byte a position, four to a word. An overflow spoils its word, so all four of those become candidates.
struct Counters {
  uint32_t* words;
  uint32_t* spoiled;

  __device__ void add(uint32_t position) const {
    const int shift = position % 4 * 8;
    if ((atomicAdd(&words[position / 4], 1U << shift) >> shift & 255) == 255) {
      atomicOr(&spoiled[position / 128], 1U << position / 4 % 32);
    }
  }
};

KINDB_HD constexpr uint32_t counter_words(uint32_t rows) { return round_up(rows, 512) / 4; }

// Counts entries of each lane's list, from `at` in steps of Direction, until `remaining` are done or one is not
// `outside`. Most lists are a few entries, and a lane takes them alone; the warp finishes the long ones together.
template <int Direction, class Outside>
__device__ void count_lists(const uint16_t* positions, uint32_t at, int remaining, Outside outside, Counters counters) {
  constexpr int kAlone = 12;
  for (int i = 0; i < kAlone && remaining > 0; ++i, at += static_cast<uint32_t>(Direction), --remaining) {
    const uint32_t position = __ldg(positions + at);
    if (outside(position)) {
      counters.add(position);
    } else {
      remaining = 0;
    }
  }
  const int lane = threadIdx.x % 32;
  for (unsigned lanes = __ballot_sync(kAllLanes, remaining > 0); lanes != 0; lanes &= lanes - 1) {
    const uint32_t start = __shfl_sync(kAllLanes, at, __ffs(lanes) - 1);
    const int length = __shfl_sync(kAllLanes, remaining, __ffs(lanes) - 1);
    constexpr int kInFlight = 4;
    for (int done = 0; done < length; done += 32 * kInFlight) {
      uint32_t found[kInFlight];
      for (int i = 0; i < kInFlight; ++i) {
        const int entry = done + 32 * i + lane;
        found[i] = entry < length ? __ldg(positions + (start + Direction * entry)) : kScores;
      }
      bool more = true;
      for (const uint32_t position : found) {
        more = position != kScores && outside(position);
        if (more) counters.add(position);
      }
      if (!__all_sync(kAllLanes, more)) break;
    }
  }
}

// One block a query, with its counters in shared memory. Candidates are compared at once, a warp each.
__global__ void __launch_bounds__(kWalkThreads, 3)
    walk(IndexView index, RowList queries, const Range* skips, __grid_constant__ const Sink sink) {
  extern __shared__ uint4 memory[];
  __shared__ int filled, shared_needed;
  const int t = threadIdx.x, lane = t % 32;
  const uint32_t words = counter_words(index.rows), query = queries.ordinals[blockIdx.x];
  const Counters counters{reinterpret_cast<uint32_t*>(memory), reinterpret_cast<uint32_t*>(memory) + words};
  const Score* scores = queries.rows[blockIdx.x];
  if (t == 0) filled = 0;
  for (uint32_t i = t; i < (words + words / 32) / 4; i += kWalkThreads) memory[i] = {};
  __syncthreads();
  int own_filled = 0;
  for (int bucket = t; bucket < index.buckets; bucket += kWalkThreads) own_filled += scores[bucket] != 0 ? 1 : 0;
  own_filled = __reduce_add_sync(kAllLanes, own_filled);
  if (lane == 0) atomicAdd(&filled, own_filled);
  __syncthreads();
  if (t == 0) shared_needed = sink.needed_equal(query, filled);
  __syncthreads();
  if (shared_needed > filled) return;

  const WalkExtent extent(index.buckets, shared_needed);
  const Range skip = skips[blockIdx.x].size() != 0 ? skips[blockIdx.x] : Range{kScores, kScores};
  for (int bucket = t; bucket - lane < extent.buckets; bucket += kWalkThreads) {
    const uint32_t score = bucket < extent.buckets ? scores[bucket] : 0;
    const uint16_t* end = index.ends + bucket * kScores + score;
    const uint32_t first = score != 0 ? __ldg(end - 1) : 0, length = score != 0 ? __ldg(end) - first : 0;
    const uint32_t at = bucket * index.rows + first;
    // Positions ascend, so the skipped range is left out by working inwards from both ends.
    count_lists<1>(index.positions, at, length, [&](uint32_t position) { return position < skip.begin; }, counters);
    if (skip.end >= index.rows) continue;
    count_lists<-1>(
        index.positions, at + length - 1, length, [&](uint32_t position) { return position >= skip.end; }, counters);
  }
  __syncthreads();

  const Range excluded = sink.excluded_for(query);
  unsigned compared = 0;
  for (uint32_t quad = t; quad < words / 4; quad += kWalkThreads) {
    const uint4 counts = memory[quad];
    const uint32_t spoiled = counters.spoiled[quad / 8] >> quad % 8 * 4;
    uint32_t candidates = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t reached = __vcmpgeu4((&counts.x)[i], extent.needed * 0x01010101U) & 0x08040201;
      candidates |= ((spoiled >> i & 1) != 0 ? 15 : reached * 0x01010101 >> 24) << 4 * i;
    }
    for (unsigned lanes = __ballot_sync(kAllLanes, candidates != 0); lanes != 0; lanes &= lanes - 1) {
      const int owner = __ffs(lanes) - 1;
      for (uint32_t bits = __shfl_sync(kAllLanes, candidates, owner); bits != 0; bits &= bits - 1) {
        const uint32_t position = (quad - lane + owner) * 16 + __ffs(bits) - 1;
        if (position >= index.rows || skip.contains(position)) continue;
        const uint32_t slot = index.slots[position], ref = index.ordinals[slot];
        if (ref == RowSet::kAbsent || excluded.contains(ref)) continue;
        const Counts pair = compare_by_warp(scores, index.block + size_t{slot} * index.buckets, index.buckets);
        if (lane == 0) sink.offer(query, ref, pair);
        ++compared;
      }
    }
  }
  if (lane == 0 && compared != 0) atomicAdd(&sink.tallies->candidates, compared);
}

}  // namespace

size_t DeviceIndex::bytes(size_t rows, int buckets) { return (rows + buckets * (kScores + rows)) * sizeof(uint16_t); }

size_t DeviceIndex::scratch_bytes(size_t rows) { return 20 * kSlice * rows + (1 << 20); }

DeviceIndex::DeviceIndex(const Stream& stream, const Score* block, std::span<const uint16_t> order, int buckets)
    : slots(stream, order), ends(stream, buckets * kScores), positions(stream, buckets * order.size()) {
  const uint32_t rows = order.size(), entries = rows * kSlice;
  const Array<uint32_t> keys(stream, entries), sorted_keys(stream, entries);
  const Array<uint16_t> unsorted(stream, entries);
  for (int first = 0; first < buckets; first += kSlice) {
    list_entries<<<divide_up(entries, 256), 256, 0, stream>>>(block, slots.data(), rows, buckets, first, keys.data(),
                                                              unsorted.data());
    check_launch("listing index entries");
    run_cub(stream, "sorting index entries", [&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.data(), sorted_keys.data(), unsorted.data(),
                                             positions.data() + size_t{rows} * first, entries, 0, 16 + kSliceBits,
                                             stream);
    });
    find_ends<<<kSlice * kScores / 256, 256, 0, stream>>>(sorted_keys.data(), rows, ends.data() + first * kScores);
    check_launch("finding the ends of lists");
  }
}

void walk_index(const Stream& stream, const DeviceIndex& index, const Score* block, const uint32_t* ordinals,
                RowList queries, const Range* skipped, int buckets, const Sink& sink) {
  const IndexView view{index.slots.data(),
                       index.ends.data(),
                       index.positions.data(),
                       block,
                       ordinals,
                       static_cast<uint32_t>(index.slots.size()),
                       buckets};
  const auto shared_bytes = [](uint32_t rows) {
    return (counter_words(rows) + counter_words(rows) / 32) * sizeof(uint32_t);
  };
  allow_shared_memory(walk, shared_bytes(kMaxBlockRows));
  walk<<<queries.count, kWalkThreads, shared_bytes(view.rows), stream>>>(view, queries, skipped, sink);
  check_launch("walking the index");
}

}  // namespace kindb::cuda
