// Two strings within d edits share a variant: the longer with d letters deleted, which is the other with as many or
// fewer deleted. Under Hamming's metric the letters are blanked instead.
#pragma once

#include "engine/cdr3/receptor_set.h"

namespace kindb {

struct ItemPair {
  uint32_t a;
  uint32_t b;
  int distance;
};

// The part of a search that finds the pairs whose longer string has `longest` letters. A variant's hash is a sum of one
// random word for each letter and place, so the next variant's costs an addition.
class VariantPass {
 public:
  // A member is an item of the pass: how much shorter it is than the longest, and its number within its length.
  static constexpr int kShorterShift = 30;
  // A key is a bucket and a group within it. Unequal variants rarely share one, and then only cost a comparison.
  static constexpr int kGroupBits = 22;

  VariantPass(const ReceptorSet& set, size_t longest);

  const ReceptorSet& set;
  const size_t longest;
  const int deletions;  // from the longest
  const int most_shorter;

  [[nodiscard]] const ReceptorSet::Length& length(int shorter) const { return set.length(longest - shorter); }
  [[nodiscard]] size_t variants_of_one(int shorter) const;
  [[nodiscard]] size_t buckets() const { return size_t{1} << (64 - kGroupBits - key_shift_); }

  // Calls visit(key) for each way of deleting letters from one item.
  template <class Visit>
  void for_each_key(int shorter, uint32_t item, Visit visit) const;

  // Of one of the longest, less the letters at `deleted`, which ascend.
  [[nodiscard]] uint64_t key_without(const char* cdr3, Traits traits, std::array<size_t, kMostEdits> deleted) const {
    uint64_t hash = seed_of(traits);
    for (size_t place = 0; place < longest - deletions; ++place) {
      size_t from = place;
      for (const size_t gap : deleted) from += from >= gap ? 1 : 0;
      hash += word(cdr3[from], shifts_ ? place : from);
    }
    return hash >> key_shift_;
  }

 private:
  using Words = std::array<std::array<uint64_t, 32>, kLongestCdr3 + kMostEdits>;
  static const Words& random_words();

  static uint64_t seed_of(Traits traits) { return traits.genes * uint64_t{0x9E3779B97F4A7C15}; }
  [[nodiscard]] uint64_t word(char letter, size_t place) const { return words_[place + kMostEdits][letter & 31]; }

  const Words& words_ = random_words();
  bool shifts_;
  int key_shift_;
};

// With sums[t] the running hash of the string moved t places left, deleting the t-th letter at p adds steps[t][p].
template <class Visit>
void VariantPass::for_each_key(int shorter, uint32_t item, Visit visit) const {
  const ReceptorSet::Length& own = length(shorter);
  const char* cdr3 = own.cdr3(item);
  const size_t size = own.letters;
  const int count = deletions - shorter, shift = key_shift_;
  std::array<std::array<uint64_t, kLongestCdr3>, kMostEdits + 1> steps;
  uint64_t sum = 0;
  for (int t = 0; t <= count; ++t) {
    sum = 0;
    for (size_t p = 0; p < size; ++p) {
      if (t < count) steps[t + 1][p] = sum;
      sum += word(cdr3[p], p - (shifts_ ? t : 0));
      if (t > 0) steps[t][p] -= sum;
    }
  }
  const uint64_t base = seed_of(own.traits(item)) + sum;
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
