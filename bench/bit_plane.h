#pragma once

#include "engine/core/counts.h"
#include "engine/search/row_set.h"

namespace kindb::bench {

struct BitPlaneResult {
  double pairs_a_second;
  std::vector<Counts> first_query;  // against each reference that was compared, without both_empty
};

// Times the published GPU method, the baseline: 4,096 of these 2,048-bucket rows against all of them.
[[nodiscard]] BitPlaneResult run_bit_plane(const RowSet& rows);

}  // namespace kindb::bench
