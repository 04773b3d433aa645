// False positives: how many to expect of a layer, how many it really gives, and how many hits they can explain.
#pragma once

#include <array>

#include "engine/filter/layer.h"

namespace kindb {

// The blocks, in whole pages, that hold so many distinct k-mers of unrepetitive sequence at this rate.
[[nodiscard]] size_t main_blocks_for(double kmers, double rate, const FilterParams& params);
[[nodiscard]] size_t overflow_blocks_for(double kmers, double rate, const FilterParams& params);

[[nodiscard]] int bits_set(const FilterBlock& block);

// What the k-mers of a fixed random sequence would meet in a layer. Each adds the exact chance of passing its block.
struct RateSample {
  explicit RateSample(const FilterView& layer);

  LayerSummary summary;
  // By the bits set in the block: the fraction of k-mers that go there, and their part of the rate.
  std::array<double, 257> fractions{};
  std::array<double, 257> rates{};
};

// The hits that chance gives an unrelated read less than once in 2,000 times.
class ChanceHits {
 public:
  // `kmers` are the filter's distinct ones, which a short k lets any read share.
  ChanceHits(std::span<const FilterLayer> layers, double kmers, const FilterParams& params);

  // Never more than `kmers`, nor less than 1.
  [[nodiscard]] uint64_t too_many(uint64_t kmers) const;

 private:
  struct Bound {
    double fixed;
    double per_kmer;
  };
  std::array<Bound, 24> bounds_{};
};

}  // namespace kindb
