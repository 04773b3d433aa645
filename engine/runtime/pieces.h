// Cutting a job into pieces that ranks or devices of unknown speeds claim in order.
#pragma once

#include <span>
#include <vector>

#include "engine/core/range.h"

namespace kindb {

// Cuts items into ranges of at most `most`, in steps of `step`. Each holds about a twelfth of a worker's share of the
// cost that is left, so a worker ten times slower ends its last piece before the others end the rest.
[[nodiscard]] std::vector<Range> cut_into_pieces(std::span<const double> costs, size_t workers, size_t step = 1,
                                                 size_t most = SIZE_MAX);

}  // namespace kindb
