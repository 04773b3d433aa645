#include <cooperative_groups.h>

#include <algorithm>

#include "engine/cuda/variant_pairs.cuh"

namespace kindb::cuda {
namespace {

#define KINDB_ALIGNING __device__ __forceinline__
#include "engine/receptors/alignment-inl.h"
#undef KINDB_ALIGNING

constexpr int kPairThreads = 256, kCandidatesInBlock = 8 * kPairThreads;

struct PlaneDiagonals {
  static constexpr uint32_t kEnd = 31;

  const Planes &a, &b;

  // The compiler computes each diagonal's mask once.
  template <int Diagonal>
  [[nodiscard]] __device__ uint32_t next(uint32_t from) const {
    uint32_t differing = 1U << kEnd;
    for (int plane = 0; plane < 5; ++plane)
      differing |=
          a.bits[plane] ^ static_cast<uint32_t>(uint64_t{b.bits[plane]} << (kMostEdits + Diagonal) >> kMostEdits);
    return __ffs(__funnelshift_rc(differing, UINT32_MAX, from)) - 1 + from;
  }
};

__global__ void transpose_letters(LengthView length, Planes* planes) {
  const uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item >= length.items) return;
  const char* cdr3 = length.cdr3(item);
  Planes made{};
  memcpy(&made.traits, cdr3 - sizeof(Traits), sizeof(Traits));
  for (uint32_t at = 0; at < min(length.letters, 32); ++at) {
    for (int plane = 0; plane < 5; ++plane) made.bits[plane] |= (cdr3[at] >> plane & 1U) << at;
  }
  planes[item] = made;
}

template <bool Indels, int Edits, class Diagonals>
__device__ uint32_t align_with(int shorter, const Diagonals& diagonals) {
  if (Indels && shorter == 1) return align<Indels, 1, Edits>(diagonals);
  if (Indels && shorter == 2) return align<Indels, 2, Edits>(diagonals);
  if (Indels && shorter == 3) return align<Indels, 3, Edits>(diagonals);
  return align<Indels, 0, Edits>(diagonals);
}

// The entry among [low, high] that a candidate belongs to.
__device__ uint32_t owner_of(uint64_t candidate, const uint64_t* ends, uint32_t low, uint32_t high) {
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    ends[middle] > candidate ? high = middle : low = middle + 1;
  }
  return low;
}

// A thread a candidate, so a large group is shared out like any other work.
template <bool Indels, int Edits>
__global__ void __launch_bounds__(kPairThreads)
    compare_pairs(__grid_constant__ const RoundView round, Candidates candidates, uint64_t first, uint32_t count,
                  ItemPair* pairs, uint32_t* pair_count) {
  const uint32_t begin = blockIdx.x * kCandidatesInBlock, end = min(count, begin + kCandidatesInBlock);
  __shared__ uint32_t owners[2];
  if (threadIdx.x < 2)
    owners[threadIdx.x] =
        owner_of(first + (threadIdx.x == 0 ? begin : end - 1), candidates.ends, 0, candidates.size - 1);
  __syncthreads();
  const LengthView& longest = round.lengths[0];
  for (uint32_t number = begin + threadIdx.x; number < end; number += kPairThreads) {
    const uint32_t owner = owner_of(first + number, candidates.ends, owners[0], owners[1]);
    const uint64_t entry = candidates.entries[owner],
                   partner = candidates.entries[owner + (candidates.ends[owner] - (first + number))];
    const int shorter = round.shorter_of(partner);
    const LengthView& other = round.lengths[shorter];
    const uint32_t a = round.item_of(entry), b = round.item_of(partner);
    const Planes a_planes = longest.planes[a], b_planes = other.planes[b];
    if (!a_planes.traits.meets(b_planes.traits, round.two_sets)) continue;
    const uint32_t alignment = longest.letters <= kLongestShortCdr3
                                   ? align_with<Indels, Edits>(shorter, PlaneDiagonals{a_planes, b_planes})
                                   : align_with<Indels, Edits>(shorter, LongDiagonals{longest.cdr3(a), other.cdr3(b),
                                                                                      longest.letters, other.letters});
    if (alignment == kNoAlignment) continue;
    const uint64_t key =
        round.keys.without(longest.cdr3(a), a_planes.traits, deletions_of(alignment, longest.letters, Edits));
    if (key - round.first_key != entry >> round.key_shift()) continue;
    const auto finders = cooperative_groups::coalesced_threads();
    const uint32_t place = finders.thread_rank() == 0 ? atomicAdd(pair_count, finders.size()) : 0;
    pairs[finders.shfl(place, 0) + finders.thread_rank()] = {longest.first_item + a, other.first_item + b,
                                                             static_cast<int>(alignment / kEdit)};
  }
}

}  // namespace

void make_planes(const Stream& stream, const LengthView& length, Planes* planes) {
  if (length.items == 0) return;
  transpose_letters<<<divide_up(length.items, kPairThreads), kPairThreads, 0, stream>>>(length, planes);
  check_launch("transposing receptors");
}

void compare_candidates(const Stream& stream, const RoundView& round, const Candidates& candidates, uint64_t first,
                        uint32_t count, ItemPair* pairs, uint32_t* pair_count) {
  constexpr std::array kLevenshtein{compare_pairs<false, 0>, compare_pairs<true, 1>, compare_pairs<true, 2>,
                                    compare_pairs<true, 3>};
  constexpr std::array kHamming{compare_pairs<false, 0>, compare_pairs<false, 1>, compare_pairs<false, 2>,
                                compare_pairs<false, 3>};
  const auto kernel = (round.keys.shifts ? kLevenshtein : kHamming)[round.lengths[0].letters - round.keys.kept];
  kernel<<<divide_up(count, kCandidatesInBlock), kPairThreads, 0, stream>>>(round, candidates, first, count, pairs,
                                                                            pair_count);
  check_launch("comparing receptors");
}

}  // namespace kindb::cuda
