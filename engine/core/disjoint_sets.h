#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace kindb {

// Union-find in which each set is known by its smallest member, whatever the order of the joins.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  uint32_t find(uint32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void join(uint32_t a, uint32_t b) {
    const auto [smaller, larger] = std::minmax({find(a), find(b)});
    parents_[larger] = smaller;
  }

  // Each member's set.
  std::vector<uint32_t> labels() && {
    for (uint32_t& parent : parents_) parent = parents_[parent];  // a parent is never larger, so it is already final
    return std::move(parents_);
  }

 private:
  std::vector<uint32_t> parents_;
};

}  // namespace kindb
