#pragma once

#include "engine/filter/view.h"

namespace kindb::bench {

struct KernelRun {
  double inserting, finding, missing;  // seconds, the median of five
  uint64_t own_hits, other_hits;
};

// Inserts random bases that are on the GPU already, then looks up those and as many others.
KernelRun time_filter_kernels(const FilterParams& params, size_t letters, size_t blocks);

}  // namespace kindb::bench
