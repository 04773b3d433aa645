#pragma once

#include "engine/core/portable.h"

namespace kindb {

// The numbers from `begin` up to, but not including, `end`.
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  [[nodiscard]] KINDB_HD bool contains(uint32_t value) const { return begin <= value && value < end; }
  [[nodiscard]] KINDB_HD uint32_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

}  // namespace kindb
