#include "engine/search/stats.h"

#include <fmt/format.h>

#include <algorithm>

namespace kindb {

SearchStats& SearchStats::operator+=(const SearchStats& other) {
  std::vector<int> all;
  std::ranges::set_union(gpus, other.gpus, std::back_inserter(all));
  gpus = std::move(all);
  scanned = scanned || other.scanned;
  walked = walked || other.walked;
  pairs_compared += other.pairs_compared;
  return *this;
}

std::string SearchStats::device() const { return gpus.empty() ? "cpu" : fmt::format("gpu {}", fmt::join(gpus, ",")); }

}  // namespace kindb
