// The filter's loops. They roll the hashes along a sequence, and give the same bits as bits_of_kmer.
#pragma once

#include <array>
#include <string_view>

#include "engine/filter/layer.h"

namespace kindb::simd {

// The hashes of a stretch of letters, by the position of each k-mer's and s-mer's last letter.
struct KmerProbes {
  static constexpr size_t kMostLetters = 2048, kLookahead = 96;

  struct Probe {
    uint32_t smer;   // its hash, with bit 0 set if a whole k-mer ends here too
    uint32_t place;  // of that k-mer; otherwise 0

    [[nodiscard]] bool is_kmer() const { return (smer & 1) != 0; }
  };

  FilterParams params;
  size_t size;
  std::array<Probe, kMostLetters + kLookahead> at;

  [[nodiscard]] uint32_t overflow_place(size_t end) const {
    return kindb::overflow_place(at[end - params.smers() + 1].smer, at[end].smer);
  }
};

void hash_kmers(std::string_view letters, const FilterParams& params, KmerProbes& probes);

// Calls visit(probes, offset) for stretches of `letters` that hold each of its k-mers once.
template <class Visit>
void for_each_stretch(std::string_view letters, const FilterParams& params, Visit visit) {
  KmerProbes probes;
  for (size_t first = 0; first + params.k <= letters.size(); first += KmerProbes::kMostLetters - params.k + 1) {
    hash_kmers(letters.substr(first, KmerProbes::kMostLetters), params, probes);
    visit(probes, first);
  }
}

// Adds to a mark for each position.
void mark_hits(const KmerProbes& probes, const FilterLayer& layer, uint8_t* marks);

struct HitCounts {
  uint64_t kmers;
  uint64_t hits;
};
HitCounts count_marks(std::span<const uint8_t> marks);

// Threads may insert at once.
void insert_kmers(const KmerProbes& probes, FilterBlock* blocks, size_t main_blocks, size_t overflow_blocks);

// A k-mer has low complexity if 70% of it repeats with a period of up to six letters, as in a poly-A tail or a
// microsatellite. This is how many more repeated letters that would take: 0 if it has. A step along a sequence adds at
// most one.
size_t complexity_margin(std::string_view kmer);

}  // namespace kindb::simd
