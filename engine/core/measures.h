// The one place where a pair's counts become floating-point measures. These are pure functions of their arguments, so
// any thread may call them, and they throw nothing.
#pragma once

#include <optional>

#include "engine/core/counts.h"

namespace kindb {

// The fewest equal buckets that unrelated genomes of one size share less than once in 100,000 pairs.
[[nodiscard]] int default_min_matches(const SketchParams& params);

[[nodiscard]] inline double fraction(Measure measure, Counts counts) {
  return static_cast<double>(counts.equal) / denominator(measure, counts);
}

// The query's size over the reference's, at most 1.
[[nodiscard]] double completeness(Counts counts);

// The measures that depend on the parameters. A pair with fewer than default_min_matches equal buckets may be
// chance: it has no ANI, and its distance is 1.
class Identity {
 public:
  explicit Identity(const SketchParams& params) : k_(params.k), min_matches_(default_min_matches(params)) {}

  [[nodiscard]] int min_matches() const { return min_matches_; }
  [[nodiscard]] bool beyond_chance(Counts counts) const { return counts.equal >= min_matches_; }

  [[nodiscard]] std::optional<double> ani(Counts counts) const;
  // The ends of the 95% Wilson interval for sampling buckets.
  [[nodiscard]] std::optional<double> ani_low(Counts counts) const { return ani_bound(counts, -1); }
  [[nodiscard]] std::optional<double> ani_high(Counts counts) const { return ani_bound(counts, 1); }
  // Mash's distance, at most 1.
  [[nodiscard]] double distance(Counts counts) const;

  // The inverses, for turning a bound on ANI or distance into one that the engine can apply.
  [[nodiscard]] double wkid_at(double ani) const;
  [[nodiscard]] double jaccard_at(double distance) const;

 private:
  [[nodiscard]] std::optional<double> ani_bound(Counts counts, int side) const;

  int k_;
  int min_matches_;
};

}  // namespace kindb
