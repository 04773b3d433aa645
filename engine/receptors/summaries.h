// What can be learnt from all the pairs of a set without holding them.
#pragma once

#include "engine/receptors/neighbours.h"

namespace kindb {

// The pairs of rows at each distance.
[[nodiscard]] std::array<uint64_t, kMostEdits + 1> count_pairs(NeighbourJob& job);

// For each item, the first that it is linked with, directly or not.
[[nodiscard]] std::vector<uint32_t> link_items(NeighbourJob& job);

struct ClusteredRow {
  int64_t id;
  uint32_t item;
  uint32_t cluster;
};
// Single linkage, in order of id. Clusters are numbered from 1 in order of their first rows.
[[nodiscard]] std::vector<ClusteredRow> cluster_receptors(NeighbourJob& job);

}  // namespace kindb
