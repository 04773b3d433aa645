#pragma once

#include "engine/receptors/variants.h"

namespace kindb::simd {

// Compares the items that share each variant of one bucket. Each thread has its own.
struct GroupComparer {
  struct Member {
    uint32_t item;
    Traits traits;
  };

  // Gets each pair once in the whole search: only at the variant that the pair's least alignment gives.
  std::function<void(std::span<const ItemPair>)> take;
  std::stop_token stop;
  uint64_t compared = 0;

  // Working space.
  std::vector<Member> members;
  std::vector<char> letters;
  std::vector<ItemPair> pairs;
};

// An entry has its group in the high 32 bits and its member in the low. Entries are sorted.
void compare_groups(const VariantPass& pass, size_t bucket, std::span<const uint64_t> entries, GroupComparer& comparer);

}  // namespace kindb::simd
