#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "engine/core/large_array.h"

namespace kindb {

// For untouched memory from elsewhere, such as a vector's reserve.
inline void ask_for_huge_pages(char* memory, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  if (bytes >= skipped + kHugePage) madvise(memory + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// Cuts many small arrays from a few large ones, whose huge pages are far cheaper to touch and to free. Thread-safe.
class Slabs {
 public:
  // It keeps its slab alive.
  [[nodiscard]] LargeArray<char> take(size_t bytes) {
    constexpr size_t kLargest = 32 << 20;
    const std::lock_guard lock(mutex_);
    if (rest_.size() < bytes) rest_ = LargeArray<char>(std::max(bytes, std::min(kLargest, 4 * taken_)));
    taken_ += bytes;
    LargeArray<char> piece = rest_;
    static_cast<std::span<char>&>(piece) = rest_.first(bytes);
    static_cast<std::span<char>&>(rest_) = rest_.subspan(bytes);
    return piece;
  }

 private:
  std::mutex mutex_;
  LargeArray<char> rest_;
  size_t taken_ = 0;
};

}  // namespace kindb
