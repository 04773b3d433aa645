#include "engine/core/measures.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kindb {

int default_min_matches(const SketchParams& params) {
  // A bucket's smallest hash is exponential, and one score spans 2^-mantissa of its power of two. Two independent
  // buckets therefore tie with probability 2^-mantissa / (8 ln 2), and a pair's ties are Poisson.
  const double mean = std::ldexp(params.buckets, params.exponent - 16) / (8 * std::numbers::ln2);
  double exactly = std::exp(-mean), at_least = 1;
  int matches = 0;
  while (at_least >= 1e-5) {
    at_least -= exactly;
    exactly *= mean / ++matches;
  }
  return matches;
}

double completeness(Counts counts) {
  const int ref_share = counts.equal + counts.lower;
  return ref_share == 0 ? 0 : std::min(1.0, static_cast<double>(counts.equal + counts.higher) / ref_share);
}

std::optional<double> Identity::ani(Counts counts) const {
  if (!beyond_chance(counts)) return std::nullopt;
  return std::pow(fraction(Measure::kWkid, counts), 1.0 / k_);
}

std::optional<double> Identity::ani_bound(Counts counts, int side) const {
  if (!beyond_chance(counts)) return std::nullopt;
  constexpr double kZ = 1.959963984540054;
  const double trials = denominator(Measure::kWkid, counts), wkid = fraction(Measure::kWkid, counts);
  const double spread = kZ * std::sqrt(trials * wkid * (1 - wkid) + kZ * kZ / 4);
  const double bound = (counts.equal + kZ * kZ / 2 + side * spread) / (trials + kZ * kZ);
  return std::pow(side < 0 ? std::clamp(bound, 0.0, wkid) : std::clamp(bound, wkid, 1.0), 1.0 / k_);
}

double Identity::distance(Counts counts) const {
  if (!beyond_chance(counts)) return 1;
  const double jaccard = fraction(Measure::kJaccard, counts);
  return std::min(1.0, std::log((1 + jaccard) / (2 * jaccard)) / k_);
}

double Identity::wkid_at(double ani) const { return std::pow(std::max(ani, 0.0), k_); }

double Identity::jaccard_at(double distance) const { return 1 / (2 * std::exp(k_ * std::max(distance, 0.0)) - 1); }

}  // namespace kindb
