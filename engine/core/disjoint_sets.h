#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <numeric>
#include <vector>

namespace kindb {

// Union-find in which each set is known by its smallest member, whatever the order of the joins. Threads may
// find and join at once: a parent is never larger than its child, and only a root's is ever set to another set's.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  uint32_t find(uint32_t member) {
    for (;;) {
      const uint32_t above = parent(member).load(std::memory_order_relaxed);
      const uint32_t further = parent(above).load(std::memory_order_relaxed);
      if (above == further) return above;
      parent(member).store(further, std::memory_order_relaxed);
      member = further;
    }
  }

  void join(uint32_t a, uint32_t b) {
    for (;;) {
      auto [smaller, larger] = std::minmax({find(a), find(b)});
      if (smaller == larger || parent(larger).compare_exchange_weak(larger, smaller, std::memory_order_relaxed)) return;
    }
  }

  // Each member's set.
  std::vector<uint32_t> labels() && {
    for (uint32_t& above : parents_) above = parents_[above];
    return std::move(parents_);
  }

 private:
  std::atomic_ref<uint32_t> parent(uint32_t member) { return std::atomic_ref(parents_[member]); }
  std::vector<uint32_t> parents_;
};

}  // namespace kindb
