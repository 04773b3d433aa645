#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/core/error.h"

namespace kindb {

// Leaves are nodes 0 to n - 1, and merge i makes node n + i. The last merge is the root.
struct Merge {
  uint32_t left;
  uint32_t right;
  double distance;
};

// The average-linkage (UPGMA) tree of `leaves` items, in quadratic time. `distances` is the upper triangle, row by
// row, and is overwritten.
[[nodiscard]] std::vector<Merge> average_linkage(std::span<float> distances, size_t leaves, const Poll& poll = {});

// The leaves from left to right, so that those under any merge are adjacent.
[[nodiscard]] std::vector<uint32_t> leaf_order(std::span<const Merge> merges, size_t leaves);

// A merge lies at half its distance above the leaves, so a path between two leaves is as long as that distance.
[[nodiscard]] std::string to_newick(std::span<const Merge> merges, std::span<const std::string> names);

}  // namespace kindb
