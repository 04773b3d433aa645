#include "engine/cdr3/variants.h"

#include <algorithm>
#include <bit>
#include <random>

namespace kindb {

VariantPass::VariantPass(const ReceptorSet& set, size_t longest)
    : set(set),
      longest(longest),
      deletions(std::min<int>(set.nearness().max_distance, longest)),
      most_shorter(set.nearness().metric == Metric::kHamming ? 0 : deletions),
      shifts_(set.nearness().metric == Metric::kLevenshtein) {
  // A bucket is sorted within a core's cache.
  constexpr size_t kBucketVariants = 32 << 10, kMostBucketBits = 16;
  size_t variants = 0;
  for (int shorter = 0; shorter <= most_shorter; ++shorter)
    variants += length(shorter).items * variants_of_one(shorter);
  key_shift_ =
      64 - kGroupBits - static_cast<int>(std::min<size_t>(std::bit_width(variants / kBucketVariants), kMostBucketBits));
}

size_t VariantPass::variants_of_one(int shorter) const {
  size_t ways = 1;
  for (int deleted = 0; deleted < deletions - shorter; ++deleted)
    ways = ways * (longest - shorter - deleted) / (deleted + 1);
  return ways;
}

const VariantPass::Words& VariantPass::random_words() {
  static const Words words = [] {
    Words all;
    std::mt19937_64 random(1);
    for (auto& place : all) std::ranges::generate(place, std::ref(random));
    return all;
  }();
  return words;
}

}  // namespace kindb
