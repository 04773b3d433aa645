// A clustered heat map, and its two forms.
#pragma once

#include <string>
#include <vector>

#include "engine/results/tree.h"

namespace kindb::shell {

struct HeatMap {
  std::string title;
  std::string measure;  // what the colours mean
  bool percent = false;
  std::vector<std::string> names;
  std::vector<float> similarities;  // square and symmetric, up to 1 or so; NaN for an unrelated pair
  std::vector<double> scores;       // the same before they were normalised, if they were
  double lowest = 0;                // the ends of the colour scale
  double highest = 1;
  double unrelated = 0;         // the similarity that the tree takes for such a pair
  std::vector<Merge> tree;      // over 1 - similarity
  std::vector<uint32_t> order;  // the tree's leaves

  [[nodiscard]] size_t size() const { return names.size(); }
  // Where the cell that is drawn in this row and column is kept.
  [[nodiscard]] size_t cell(size_t row, size_t column) const { return order[row] * size() + order[column]; }
};

// An <svg> element, of a size at which every name can be read.
[[nodiscard]] std::string to_svg(const HeatMap& map);

// A page that needs no other file, and shows a cell's names and value under the pointer.
[[nodiscard]] std::string to_html(const HeatMap& map);

// As text or an attribute's value in either. What XML cannot hold is spelled out or replaced.
[[nodiscard]] std::string escape_markup(std::string_view text);

}  // namespace kindb::shell
