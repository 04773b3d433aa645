#pragma once

#include "engine/receptors/variants.h"

namespace kindb::simd {

// Compares the items that share each variant of one bucket. One a thread.
struct GroupComparer {
  struct Member {
    uint32_t item;
    Traits traits;
  };

  // Gets each pair at the one variant that its alignment names, and so once in the whole search.
  std::function<void(std::span<const ItemPair>)> take;
  std::stop_token stop;
  uint64_t compared = 0;

  // Working space.
  std::vector<Member> members;
  std::vector<char> letters;
  std::vector<ItemPair> pairs;
};

// An entry is a group above a member. They are in order of group, and within one, of member.
void compare_groups(const VariantPass& pass, size_t bucket, std::span<const uint64_t> entries, GroupComparer& comparer);

}  // namespace kindb::simd
