#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kindb {

struct SearchStats {
  std::vector<int> gpus;  // their numbers, ascending; none for the CPU
  bool scanned = false;
  bool walked = false;
  uint64_t pairs_compared = 0;

  SearchStats& operator+=(const SearchStats& other);
  // "cpu", "gpu 0" or "gpu 0,1".
  [[nodiscard]] std::string device() const;
  // "scan", "index" or "mixed".
  [[nodiscard]] std::string_view route() const { return !walked ? "scan" : scanned ? "mixed" : "index"; }
};

}  // namespace kindb
