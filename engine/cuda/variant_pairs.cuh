// Comparing the items that share a variant, on the GPU.
#pragma once

#include "engine/cuda/device.cuh"
#include "engine/receptors/variants.h"

namespace kindb::cuda {

// Bit i of plane p is bit p of letter i, so five words compare a whole diagonal.
struct alignas(32) Planes {
  uint32_t bits[5];
  Traits traits;
};

// A ReceptorSet::Length on the device.
struct LengthView {
  const char* bytes;
  const Planes* planes;
  uint32_t letters, first_item, items;

  [[nodiscard]] __device__ const char* cdr3(uint32_t item) const {
    return bytes + size_t{item} * (sizeof(Traits) + letters) + sizeof(Traits);
  }
};

void make_planes(const Stream& stream, const LengthView& length, Planes* planes);

// An entry is one variant of one item. From the top: its key less `first_key`, how much shorter the item is than the
// longest, and the item's number within its length.
struct RoundView {
  static constexpr int kShorterBits = 2;

  VariantKeys keys;
  LengthView lengths[kMostEdits + 1];  // by how much shorter
  bool two_sets;
  int item_bits;
  uint64_t first_key;

  [[nodiscard]] KINDB_HD int key_shift() const { return kShorterBits + item_bits; }
  [[nodiscard]] __device__ uint64_t entry(uint64_t key, int shorter, uint32_t item) const {
    return ((key - first_key) << kShorterBits | shorter) << item_bits | item;
  }
  [[nodiscard]] __device__ int shorter_of(uint64_t entry) const {
    return entry >> item_bits & ((1 << kShorterBits) - 1);
  }
  [[nodiscard]] __device__ uint32_t item_of(uint64_t entry) const { return entry & ((1U << item_bits) - 1); }
};

// Sorted entries. Each of the longest items' is paired with the later ones of its key, and `ends` is the running count
// of those candidates.
struct Candidates {
  const uint64_t* entries;
  const uint64_t* ends;
  uint32_t size;
};

// Appends the neighbours among `count` candidates to `pairs`, each at the one variant that its alignment names.
void compare_candidates(const Stream& stream, const RoundView& round, const Candidates& candidates, uint64_t first,
                        uint32_t count, ItemPair* pairs, uint32_t* pair_count);

}  // namespace kindb::cuda
