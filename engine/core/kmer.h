// From bases to a bucket and a score: the DynamicDemiLog definitions that every backend follows.
#pragma once

#include "engine/core/params.h"
#include "engine/core/portable.h"

namespace kindb {

// A bucket keeps its highest score, which stands for its smallest hash. 0 is an empty bucket.
using Score = uint16_t;

// A 0, C 1, T and U 2, G 3, in either case; the complement is code ^ 2.
KINDB_HD constexpr uint64_t base_code(char base) { return static_cast<unsigned char>(base) >> 1 & 3; }

KINDB_HD constexpr bool is_base(char letter) {
  const int upper = letter & ~0x20;
  return upper == 'A' || upper == 'C' || upper == 'G' || upper == 'T' || upper == 'U';
}

// The last k bases on both strands. Any letter but a base breaks the window.
class KmerWindow {
 public:
  KINDB_HD explicit KmerWindow(int k) : k_(k) {}

  // Returns whether the window now holds k bases.
  KINDB_HD bool push(char letter) { return push(letter, is_base(letter)); }
  KINDB_HD bool push(char letter, bool letter_is_base) {
    forward_ = (forward_ << 2 | base_code(letter)) & ((uint64_t{1} << 2 * k_) - 1);
    reverse_ = reverse_ >> 2 | (base_code(letter) ^ 2) << 2 * (k_ - 1);
    run_ = letter_is_base ? run_ + (run_ < k_ ? 1 : 0) : 0;
    return run_ == k_;
  }

  [[nodiscard]] KINDB_HD uint64_t canonical() const { return forward_ > reverse_ ? forward_ : reverse_; }

 private:
  int k_;
  int run_ = 0;
  uint64_t forward_ = 0;
  uint64_t reverse_ = 0;
};

constexpr uint64_t kFirstSplitmixFactor = 0xBF58476D1CE4E5B9, kSecondSplitmixFactor = 0x94D049BB133111EB;

namespace scalar {

template <int Bits>
KINDB_HD constexpr uint64_t shift_left(uint64_t x) {
  return x << Bits;
}
template <int Bits>
KINDB_HD constexpr uint64_t shift_right(uint64_t x) {
  return x >> Bits;
}
template <bool UpperOnly>
KINDB_HD constexpr uint64_t times(uint64_t x, uint64_t factor) {
  return x * factor;
}
KINDB_HD constexpr uint64_t invert(uint64_t x) { return ~x; }

#define KINDB_LANEWISE KINDB_HD constexpr
#include "engine/core/mix-inl.h"
#undef KINDB_LANEWISE

}  // namespace scalar

KINDB_HD constexpr uint64_t hash_kmer(uint64_t canonical, const SketchParams& params) {
  return params.hash == HashKind::kSplitmix ? scalar::mix<HashKind::kSplitmix>(canonical ^ params.seed)
                                            : scalar::mix<HashKind::kBbtools>(canonical ^ params.seed);
}

KINDB_HD constexpr uint32_t bucket_of(uint64_t hash, const SketchParams& params) {
  return static_cast<uint32_t>(hash) & (params.buckets - 1);
}

// The hash's leading zeros, then the bits after its leading one, inverted. With more zeros than the exponent can
// hold, cuDDL clamps and BBTools wraps around; each hash follows its own tool.
KINDB_HD inline Score score_of(uint64_t hash, const SketchParams& params) {
#ifdef __CUDA_ARCH__
  int zeros = __clzll(hash);
#else
  int zeros = std::countl_zero(hash);
#endif
  const int mantissa = 16 - params.exponent;
  const uint32_t mantissa_mask = (1U << mantissa) - 1;
  const int most_zeros = params.exponent == 5 ? 31 : 63 - mantissa;
  if (zeros > most_zeros) {
    if (params.hash == HashKind::kBbtools) return static_cast<Score>(zeros << mantissa | mantissa_mask);
    zeros = most_zeros;
  }
  const auto score = static_cast<Score>(zeros << mantissa | (~(hash >> (63 - mantissa - zeros)) & mantissa_mask));
  return score != 0 ? score : 1;
}

// Sketching keeps each bucket's smallest hash and scores it at the end. This marks a bucket that has none.
constexpr uint64_t kNoHash = ~uint64_t{0};

// A hash of the same score that can be kept that way: it is not kNoHash, and no larger hash scores more.
KINDB_HD inline uint64_t ordered_hash(uint64_t hash, const SketchParams& params) {
  if (hash + 1 > uint64_t{1} << 32) return hash;
  if (hash == kNoHash) return kNoHash - 1;
  const int mantissa = 16 - params.exponent;
  const Score score = score_of(hash, params);
  // Wrapping and clamping give these rare hashes the scores of larger ones, which stand in for them.
  const int shift = 63 - mantissa - (score >> mantissa);
  return shift < 0 ? hash : uint64_t{(2U << mantissa) - 1 - (score & ((1U << mantissa) - 1))} << shift;
}

KINDB_HD inline Score score_of_smallest(uint64_t smallest, const SketchParams& params) {
  return smallest == kNoHash ? 0 : score_of(smallest, params);
}

}  // namespace kindb
