#include "engine/runtime/pieces.h"

#include <algorithm>
#include <numeric>

namespace kindb {

std::vector<Range> cut_into_pieces(std::span<const double> costs, size_t workers, size_t step, size_t most) {
  constexpr double kPiecesInShare = 12;
  std::vector<Range> pieces;
  double left = std::accumulate(costs.begin(), costs.end(), 0.0);
  for (uint32_t begin = 0, end = 0; begin < costs.size(); begin = end) {
    const double wanted = left / kPiecesInShare / static_cast<double>(workers);
    double taken = 0;
    do {
      const auto more = costs.subspan(end, std::min(step, costs.size() - end));
      const double cost = std::accumulate(more.begin(), more.end(), 0.0);
      if (end != begin && taken + cost > wanted) break;
      taken += cost;
      end += more.size();
    } while (end < costs.size() && end - begin + step <= most);
    left -= taken;
    pieces.push_back({begin, end});
  }
  return pieces;
}

}  // namespace kindb
