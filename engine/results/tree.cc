#include "engine/results/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace kindb {
namespace {

// Unquoted, an underscore would read as a space.
std::string newick_label(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '.' || c == '-';
  };
  if (std::ranges::all_of(name, is_plain)) return std::string(name);
  std::string label = "'";
  for (const char letter : name) label.append(letter == '\'' ? 2 : 1, letter);
  return label + '\'';
}

}  // namespace

// The nearest-neighbour chain: follow nearest neighbours until two are each other's, and merge those.
std::vector<Merge> average_linkage(std::span<float> distances, size_t leaves, const Poll& poll) {
  const auto between = [&](size_t a, size_t b) -> float& {
    const auto [row, column] = std::minmax(a, b);
    return distances[row * (2 * leaves - row - 1) / 2 + column - row - 1];
  };
  std::vector<uint32_t> active(leaves), chain;
  std::iota(active.begin(), active.end(), 0);
  std::vector<uint32_t> nodes = active;
  std::vector<double> sizes(leaves, 1);
  std::vector<Merge> merges;
  while (active.size() > 1) {
    if (poll) poll();
    if (chain.empty()) chain.push_back(active.front());
    const uint32_t tip = chain.back();
    // A tie goes to the link just followed, or the chain could loop.
    const bool has_previous = chain.size() > 1;
    uint32_t nearest = has_previous ? chain[chain.size() - 2] : active[active.front() == tip ? 1 : 0];
    float least = between(tip, nearest);
    for (const uint32_t other : active) {
      if (other == tip || between(tip, other) >= least) continue;
      least = between(tip, other);
      nearest = other;
    }
    if (!has_previous || nearest != chain[chain.size() - 2]) {
      chain.push_back(nearest);
      continue;
    }
    chain.resize(chain.size() - 2);
    const auto [kept, gone] = std::minmax({tip, nearest});
    merges.push_back({nodes[kept], nodes[gone], least});
    active.erase(std::ranges::lower_bound(active, gone));
    for (const uint32_t other : active) {
      if (other == kept) continue;
      float& joint = between(kept, other);
      joint =
          static_cast<float>((sizes[kept] * joint + sizes[gone] * between(gone, other)) / (sizes[kept] + sizes[gone]));
    }
    sizes[kept] += sizes[gone];
    nodes[kept] = leaves + merges.size() - 1;
  }
  return merges;
}

std::vector<uint32_t> leaf_order(std::span<const Merge> merges, size_t leaves) {
  std::vector<uint32_t> order, waiting;
  if (leaves != 0) waiting.push_back(leaves + merges.size() - 1);
  while (!waiting.empty()) {
    const uint32_t node = waiting.back();
    waiting.pop_back();
    if (node < leaves) {
      order.push_back(node);
    } else {
      waiting.insert(waiting.end(), {merges[node - leaves].right, merges[node - leaves].left});
    }
  }
  return order;
}

// Not recursive: a tree of identical genomes is as deep as it has leaves.
std::string to_newick(std::span<const Merge> merges, std::span<const std::string> names) {
  const size_t leaves = names.size();
  const auto height = [&](size_t node) { return node < leaves ? 0 : merges[node - leaves].distance / 2; };
  std::string text;
  std::vector<std::pair<size_t, int>> path;  // a node, and how many of its children are written
  if (leaves != 0) path.emplace_back(leaves + merges.size() - 1, 0);
  while (!path.empty()) {
    const auto [node, written] = path.back();
    if (node >= leaves && written < 2) {
      text += written == 0 ? '(' : ',';
      ++path.back().second;
      path.emplace_back(written == 0 ? merges[node - leaves].left : merges[node - leaves].right, 0);
      continue;
    }
    text += node < leaves ? newick_label(names[node]) : ")";
    path.pop_back();
    if (!path.empty()) text += fmt::format(":{:.8f}", std::max(0.0, height(path.back().first) - height(node)));
  }
  return text + ";\n";
}

}  // namespace kindb
