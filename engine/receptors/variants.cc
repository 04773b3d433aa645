#include "engine/receptors/variants.h"

#include <algorithm>
#include <bit>
#include <random>

namespace kindb {

VariantPass::VariantPass(const ReceptorSet& set, size_t longest)
    : set(set),
      longest(longest),
      deletions(std::min<int>(set.nearness().max_distance, longest)),
      most_shorter(set.nearness().metric == Metric::kHamming ? 0 : deletions),
      keys{&random_words(), static_cast<uint32_t>(longest - deletions), set.nearness().metric == Metric::kLevenshtein,
           64 - kGroupBits - bucket_bits()} {}

// A bucket is sorted within a core's cache.
int VariantPass::bucket_bits() const {
  constexpr size_t kBucketVariants = 32 << 10, kMostBucketBits = 16;
  return static_cast<int>(std::min<size_t>(std::bit_width(variants() / kBucketVariants), kMostBucketBits));
}

size_t VariantPass::variants() const {
  size_t variants = 0;
  for (int shorter = 0; shorter <= most_shorter; ++shorter)
    variants += length(shorter).items * variants_of_one(shorter);
  return variants;
}

size_t VariantPass::variants_of_one(int shorter) const {
  size_t ways = 1;
  for (int deleted = 0; deleted < deletions - shorter; ++deleted)
    ways = ways * (longest - shorter - deleted) / (deleted + 1);
  return ways;
}

std::vector<VariantRange> passes_of(const ReceptorSet& set) {
  std::vector<VariantRange> passes;
  for (uint32_t longest = 1; longest <= kLongestCdr3; ++longest) {
    if (set.length(longest).items != 0) passes.push_back({longest});
  }
  return passes;
}

double count_variants(const ReceptorSet& set) {
  size_t variants = 0;
  for (const VariantRange pass : passes_of(set)) variants += VariantPass(set, pass.longest).variants();
  return static_cast<double>(variants);
}

const VariantKeys::Words& VariantPass::random_words() {
  static const VariantKeys::Words words = [] {
    VariantKeys::Words all;
    std::mt19937_64 random(1);
    for (auto& place : all) std::ranges::generate(place, std::ref(random));
    return all;
  }();
  return words;
}

}  // namespace kindb
