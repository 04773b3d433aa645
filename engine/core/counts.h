// What comparing two sketches yields, and the exact integer arithmetic that filters and ranks it on every backend.
#pragma once

#include "engine/core/kmer.h"

namespace kindb {

// Buckets by outcome. `lower` counts those where the query's score is the smaller, an empty bucket included.
struct alignas(8) Counts {
  uint16_t lower;
  uint16_t equal;
  uint16_t higher;
  uint16_t both_empty;

  bool operator==(const Counts&) const = default;
};

KINDB_HD constexpr Counts make_counts(int buckets, int lower, int higher, int both_empty) {
  return {static_cast<uint16_t>(lower), static_cast<uint16_t>(buckets - lower - higher - both_empty),
          static_cast<uint16_t>(higher), static_cast<uint16_t>(both_empty)};
}

// The same pair seen from the reference.
KINDB_HD constexpr Counts mirrored(Counts counts) {
  return {counts.higher, counts.equal, counts.lower, counts.both_empty};
}

// Each of these is `equal` over a denominator.
enum class Measure : uint8_t { kJaccard, kWkid, kQueryContainment, kRefContainment };
constexpr int kMeasureCount = 4;

// Never 0, so that a pair with nothing to compare measures 0.
KINDB_HD constexpr uint32_t denominator(Measure measure, Counts counts) {
  uint32_t unequal = 0, least = 1;
  switch (measure) {
    case Measure::kJaccard:
      unequal = counts.lower + counts.higher;
      break;
    case Measure::kWkid:
      unequal = counts.lower < counts.higher ? counts.lower : counts.higher;
      least = 6;
      break;
    case Measure::kQueryContainment:
      unequal = counts.higher;
      break;
    case Measure::kRefContainment:
      unequal = counts.lower;
      break;
  }
  return counts.equal + unequal > least ? counts.equal + unequal : least;
}

// A measure in fixed point, rounded down. Distinct fractions with denominators up to kMaxBuckets lie at least 2^-26
// apart, so levels order pairs exactly as their measures do.
using Level = uint32_t;
constexpr int kLevelBits = 27;
constexpr Level kFullLevel = Level{1} << kLevelBits;

KINDB_HD constexpr Level level_of(Measure measure, Counts counts) {
  return static_cast<Level>((uint64_t{counts.equal} << kLevelBits) / denominator(measure, counts));
}

// One correctly rounded division, hence the same bits on the host and the device.
KINDB_HD constexpr float wkid_as_float(Counts counts) {
  return static_cast<float>(counts.equal) / static_cast<float>(denominator(Measure::kWkid, counts));
}

}  // namespace kindb
