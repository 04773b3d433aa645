#pragma once

#include "engine/sketch/sketch.h"

namespace kindb {

enum class Estimator : uint8_t {
  kMle,            // maximum likelihood; standard error about 1 / sqrt(buckets)
  kHybrid,         // the DynamicDemiLog paper's blend of linear counting and a corrected mean
  kHybridBbtools,  // the same, blending by the linear count as BBTools does
};

// The estimated number of distinct k-mers behind `sketch`.
[[nodiscard]] double estimate_kmers(const Sketch& sketch, Estimator estimator = Estimator::kMle);

}  // namespace kindb
