#include "bench/workloads.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace kindb::bench {
namespace {

uint64_t mix(uint64_t a, uint64_t b) {
  return scalar::mix<HashKind::kSplitmix>((a + 0x9E3779B97F4A7C15) * 0x2545F4914F6CDD1D + b);
}
double unit(uint64_t bits) { return (static_cast<double>(bits >> 11) + 1) * 0x1p-53; }

// A bucket's few smallest hashes, ascending, as fractions of 1. When its smallest k-mer mutates, the next one takes
// over, and relatives that lost the same k-mer agree on it: that sharing is what makes real posting lists long.
using Smallest = std::array<float, 3>;

// Each k-mer survives with probability identity^k, and new ones take the places of the lost.
void mutate(std::vector<Smallest>& buckets, double kmers_a_bucket, double surviving, uint64_t seed) {
  const auto kept = static_cast<uint64_t>(surviving * 65536);
  const auto spacing = static_cast<float>(1 / (kmers_a_bucket * (1 - surviving)));
  for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    uint64_t bits = mix(seed, bucket);
    Smallest& hashes = buckets[bucket];
    const float horizon = hashes.back();
    size_t survivors = 0;
    for (size_t i = 0; i < hashes.size(); ++i) {
      if ((bits >> 16 * i & 0xFFFF) < kept) hashes[survivors++] = hashes[i];
    }
    const auto draw = [&] { return -std::log(static_cast<float>(unit(bits = mix(bits, 1)))); };
    // Beyond the horizon nothing was tracked, so k-mers lie there at their full density.
    for (float beyond = horizon; survivors < hashes.size();)
      hashes[survivors++] = beyond += draw() / static_cast<float>(kmers_a_bucket);
    for (float fresh = draw() * spacing; fresh < std::min(horizon, hashes.back()); fresh += draw() * spacing) {
      hashes.back() = fresh;
      std::ranges::sort(hashes);
    }
  }
}

}  // namespace

Workload::Workload(Kind kind, size_t rows, const SketchParams& params, uint64_t seed) : params_(params), seed_(seed) {
  std::mt19937_64 random(seed);
  uint32_t genus = 0;
  size_t left_in_genus = 0;
  for (uint32_t species = 0; rows_.size() < rows; ++species, --left_in_genus) {
    if (left_in_genus == 0) {
      // As in GTDB, half the genera have one species, the mean is five, and the largest have a thousand or two.
      left_in_genus = static_cast<size_t>(std::min(std::pow(unit(random()), -0.85), 2000.0));
      ++genus;
    }
    // The exponent makes the sizes add up to all rows.
    const double share = kind == kStrains ? 0.15 * std::pow(species + 1, -1.1) : 0;
    const size_t size =
        std::clamp<size_t>(static_cast<size_t>(share * static_cast<double>(rows)), 1, rows - rows_.size());
    const size_t strains = divide_up(size, 2);
    for (uint32_t row = 0; row < size; ++row) {
      rows_.push_back(
          {genus, species, row < strains ? row : static_cast<uint32_t>(random() % strains), row < strains ? 0 : row});
    }
  }
  std::shuffle(rows_.begin(), rows_.end(), random);
}

Sketch Workload::sketch(size_t row) const { return sketch_of(rows_[row]); }

Sketch Workload::relative_of(size_t row) const {
  Lineage lineage = rows_[row];
  lineage.copy = UINT32_MAX;
  return sketch_of(lineage);
}

Sketch Workload::sketch_of(Lineage lineage) const {
  constexpr uint32_t kClades = 12;
  const uint64_t genus = mix(seed_, lineage.genus), species = mix(genus, lineage.species);
  const uint64_t clade = mix(species, lineage.strain % kClades), strain = mix(clade, lineage.strain);
  const double bases = 1e6 * std::pow(10, unit(mix(genus, 1))), density = bases / params_.buckets;
  std::vector<Smallest> buckets(params_.buckets);
  const auto diverge = [&](uint64_t branch, double least, double most) {
    mutate(buckets, density, std::pow(1 - std::lerp(least, most, unit(mix(branch, ~uint64_t{0}))), params_.k), branch);
  };
  mutate(buckets, density, 0, genus);
  diverge(species, 0.035, 0.095);
  diverge(clade, 0.002, 0.01);
  diverge(strain, 0.0002, 0.005);
  if (lineage.copy != 0) diverge(mix(strain, lineage.copy), 0.00001, 0.0002);
  Sketch sketch(params_);
  const auto count = static_cast<uint64_t>(bases);
  sketch.stats = {.bases = count, .contigs = 1, .acgt = count, .gc = count / 2};
  std::ranges::transform(buckets, sketch.scores.begin(), [&](const Smallest& hashes) {
    return score_of(static_cast<uint64_t>(std::clamp<double>(hashes[0], 0x1p-31, 0.99) * 0x1p64), params_);
  });
  return sketch;
}

}  // namespace kindb::bench
