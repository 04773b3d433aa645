// Seeds: the 15-mers from which alignments are extended.
#pragma once

#include <algorithm>
#include <bit>
#include <stop_token>
#include <vector>

#include "engine/align/packed_genome.h"

namespace kindb::align {

constexpr int kSeedLength = 15;
// A seed's further copies in a genome are ignored, which bounds the work on repeats.
constexpr int kMostCopies = 16;

// The number of tests that a 15-mer must pass to be a seed of a genome of this size. Each passes half.
constexpr int seed_tests_for(Position bases) { return bases < 200'000 ? 3 : bases < 100'000'000 ? 6 : 8; }

// The positions that one load of each plane can test.
constexpr int kSeedStride = kWindow + 1 - kSeedLength;

struct Seed {
  uint32_t bases;
  Position start;  // on its own strand
};

// Visits the seeds, of either strand, that begin in the kSeedStride bases from `first`, in order.
//
// A test is the parity of four of the 15-mer's bits, so a word tests all its positions at once, and no hash is needed.
// The first tests are the same for every genome, so the sparser of two genomes' seeds are among the other's.
template <class Visit>
[[gnu::always_inline]] inline void for_each_seed(const PackedGenome& genome, Position first, int tests, Visit visit) {
  struct Test {
    int high[2];
    int low[2];
  };
  static constexpr Test kTests[] = {{{0, 7}, {3, 12}}, {{2, 13}, {5, 9}},  {{4, 10}, {1, 14}}, {{1, 9}, {6, 11}},
                                    {{5, 14}, {0, 8}}, {{3, 8}, {10, 13}}, {{6, 9}, {2, 4}},   {{11, 12}, {1, 7}}};
  constexpr int kLast = kSeedLength - 1;
  const uint64_t high = genome.high().at(first);
  const uint64_t low = genome.low().at(first);
  uint64_t forward = first_bases(std::clamp<Position>(genome.size() - kLast - first, 0, kSeedStride));
  uint64_t reverse = forward;
#pragma GCC unroll 8
  for (int at = 0; at < 8; ++at) {
    if (at == tests) break;
    // Complementing flips both high bits, which leaves their parity as it is.
    const auto& [h, l] = kTests[at];
    forward &= high >> h[0] ^ high >> h[1] ^ low >> l[0] ^ low >> l[1];
    reverse &= high >> (kLast - h[0]) ^ high >> (kLast - h[1]) ^ low >> (kLast - l[0]) ^ low >> (kLast - l[1]);
  }
  for (uint64_t both = forward | reverse; both != 0; both &= both - 1) {
    const int offset = std::countr_zero(both);
    const Position start = (forward >> offset & 1) != 0 ? first + offset : genome.mirror(first + offset, kSeedLength);
    constexpr uint64_t kMask = first_bases(kSeedLength);
    const uint64_t bases = (genome.high().at(start) & kMask) << kSeedLength | (genome.low().at(start) & kMask);
    visit(Seed{static_cast<uint32_t>(bases), start});
  }
}

// A genome with a hash table of its seeds. Immutable, so threads may share it.
class SeededGenome {
 public:
  // Throws Cancelled after a request to stop.
  explicit SeededGenome(PackedGenome bases, const std::stop_token& stop = {});

  // The most memory that one with these statistics takes.
  [[nodiscard]] static size_t bytes_for(const SequenceStats& stats);

  [[nodiscard]] const PackedGenome& bases() const { return bases_; }

  // False for most seeds that the genome lacks, from a table small enough to stay in the cache.
  [[nodiscard]] bool may_have(uint32_t seed) const {
    return (marks_[mark_of(seed) / 64] >> mark_of(seed) % 64 & 1) != 0;
  }
  void prefetch(uint32_t seed) const { __builtin_prefetch(&slots_[home_of(seed)]); }

  // Calls visit(start) for each copy of the seed.
  template <class Visit>
  [[gnu::always_inline]] void for_each_copy(uint32_t seed, Visit visit) const {
    for (const Slot* slot = &slots_[home_of(seed)]; slot->tag != 0; ++slot) {
      if (slot->tag >> 2 != seed) continue;
      visit((slot->tag & kReverse) != 0 ? bases_.mirror(slot->position, kSeedLength) : slot->position);
    }
  }

 private:
  static constexpr uint32_t kFilled = 1;
  static constexpr uint32_t kReverse = 2;
  struct Slot {
    uint32_t tag;       // the seed, then the two flags
    uint32_t position;  // on the forward strand
  };

  static constexpr size_t kMarksForHome = 8;
  [[nodiscard]] size_t mark_of(uint32_t seed) const {
    const uint32_t hash = seed * 0x9e3779b1U;
    return hash * (kMarksForHome * homes_) >> 32;
  }
  [[nodiscard]] size_t home_of(uint32_t seed) const { return mark_of(seed) / kMarksForHome; }
  void insert(Seed seed);

  PackedGenome bases_;
  size_t homes_;
  std::vector<Slot> slots_;  // a seed is in the first free slot from its home; the last is always free
  std::vector<uint64_t> marks_;
};

}  // namespace kindb::align
