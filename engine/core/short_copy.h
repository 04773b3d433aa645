#pragma once

#include <cstddef>
#include <cstring>

namespace kindb {

// For a few dozen bytes. Where GCC can see that a memcpy is short it emits `rep movs`, which is slow to start.
inline void short_copy(char* to, const char* from, size_t bytes) {
  if (bytes < 8) return static_cast<void>(std::memcpy(to, from, bytes));
  const size_t last = bytes - 8, second = last < 8 ? last : 8;
  std::memcpy(to, from, 8);
  std::memcpy(to + second, from + second, 8);
  for (size_t at = 16; at < last; at += 8) std::memcpy(to + at, from + at, 8);
  std::memcpy(to + last, from + last, 8);
}

}  // namespace kindb
