// Two strings within d edits share a variant: the longer with d letters deleted, which is the other with as many or
// fewer deleted. Under Hamming's metric the letters are blanked instead.
#pragma once

#include "engine/core/portable.h"
#include "engine/receptors/receptor_set.h"

namespace kindb {

struct ItemPair {
  uint32_t a;
  uint32_t b;
  int distance;
};

// Calls with one worker number, which is below the runtime's threads, never overlap.
using PairSink = std::function<void(std::span<const ItemPair> pairs, int worker)>;

// Up to this length, the comparison of two strings, shifted by up to three edits, fits a 32-bit mask.
constexpr size_t kLongestShortCdr3 = 28;

// Places in a string, ascending; those not used are UINT32_MAX.
using Deletions = std::array<uint32_t, kMostEdits>;

// A variant's hash is a sum of one random word for each letter and place, so the next variant's costs an addition.
struct VariantKeys {
  // A key is a bucket and a group within it. Unequal variants rarely share one, and then only cost a comparison.
  static constexpr int kGroupBits = 22;
  using Words = std::array<std::array<uint64_t, 32>, kLongestCdr3 + kMostEdits>;

  const Words* words;
  uint32_t kept;  // letters in a variant
  bool shifts;    // whether letters close up after a deletion
  int key_shift;

  KINDB_HD static uint64_t seed_of(Traits traits) { return traits.genes * uint64_t{0x9E3779B97F4A7C15}; }
  [[nodiscard]] KINDB_HD uint64_t word(char letter, size_t place) const {
    return (*words)[place + kMostEdits][letter & 31];
  }

  [[nodiscard]] KINDB_HD uint64_t without(const char* cdr3, Traits traits, Deletions deleted) const {
    uint64_t hash = seed_of(traits);
    for (uint32_t place = 0; place < kept; ++place) {
      uint32_t from = place;
      for (const uint32_t gap : deleted) from += from >= gap ? 1 : 0;
      hash += word(cdr3[from], shifts ? place : from);
    }
    return hash >> key_shift;
  }
};

// The variants of the pass for one length, or one of `count` equal ranges of its buckets.
struct VariantRange {
  uint32_t longest;
  uint32_t index = 0;
  uint32_t count = 1;

  [[nodiscard]] size_t first_bucket(size_t buckets) const { return buckets * index / count; }
  [[nodiscard]] size_t end_bucket(size_t buckets) const { return buckets * (index + 1) / count; }
};

// A search makes one pass for each length. A pass finds the pairs whose longer string has `longest` letters.
class VariantPass {
 public:
  // A member is an item of the pass: how much shorter it is than the longest, and its number within its length.
  static constexpr int kShorterShift = 30;
  static constexpr int kGroupBits = VariantKeys::kGroupBits;

  VariantPass(const ReceptorSet& set, size_t longest);

  const ReceptorSet& set;
  const size_t longest;
  const int deletions;  // from the longest
  const int most_shorter;
  const VariantKeys keys;

  [[nodiscard]] const ReceptorSet::Length& length(int shorter) const { return set.length(longest - shorter); }
  [[nodiscard]] size_t variants_of_one(int shorter) const;
  [[nodiscard]] size_t variants() const;
  [[nodiscard]] size_t buckets() const { return size_t{1} << (64 - kGroupBits - keys.key_shift); }

  // Calls visit(key) for each way of deleting letters from one item.
  template <class Visit>
  void for_each_key(int shorter, uint32_t item, Visit visit) const;

  static const VariantKeys::Words& random_words();

 private:
  [[nodiscard]] int bucket_bits() const;
};

// The passes that the set needs, shortest first.
[[nodiscard]] std::vector<VariantRange> passes_of(const ReceptorSet& set);
// In all of those passes.
[[nodiscard]] double count_variants(const ReceptorSet& set);

// Each deletion moves the later letters one place left. steps[t][p] is what the hash gains if the t-th is at p.
template <class Visit>
void VariantPass::for_each_key(int shorter, uint32_t item, Visit visit) const {
  const ReceptorSet::Length& own = length(shorter);
  const char* cdr3 = own.cdr3(item);
  const size_t size = own.letters;
  const int count = deletions - shorter, shift = keys.key_shift;
  std::array<std::array<uint64_t, kLongestCdr3>, kMostEdits + 1> steps;
  uint64_t sum = 0;
  for (int t = 0; t <= count; ++t) {
    sum = 0;
    for (size_t p = 0; p < size; ++p) {
      if (t < count) steps[t + 1][p] = sum;
      sum += keys.word(cdr3[p], p - (keys.shifts ? t : 0));
      if (t > 0) steps[t][p] -= sum;
    }
  }
  const uint64_t base = VariantKeys::seed_of(own.traits(item)) + sum;
  const auto last_deletion = [&](uint64_t hash, size_t from) {
    for (size_t p = from; p < size; ++p) visit((hash + steps[count][p]) >> shift);
  };
  if (count == 0) visit(base >> shift);
  if (count == 1) last_deletion(base, 0);
  for (size_t p = 0; count >= 2 && p < size; ++p) {
    if (count == 2) last_deletion(base + steps[1][p], p + 1);
    for (size_t q = p + 1; count == 3 && q < size; ++q) last_deletion(base + steps[1][p] + steps[2][q], q + 1);
  }
}

}  // namespace kindb
