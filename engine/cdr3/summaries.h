// What can be learnt from all the pairs of a set without holding them.
#pragma once

#include "engine/cdr3/neighbours.h"

namespace kindb {

// One search, and its cost.
struct NeighbourJob {
  const ReceptorSet& set;
  Runtime& runtime;
  std::stop_token stop;
  uint64_t compared = 0;

  void run(const PairSink& take) { compared += find_neighbours(set, runtime, stop, take); }
};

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
