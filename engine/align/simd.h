// The loops of alignment, each run with the instructions that this CPU has.
#pragma once

#include <span>
#include <stop_token>
#include <string_view>

#include "engine/align/alignment.h"

namespace kindb::align {

// Writes a word of each plane for every 64 letters, of which there must be a multiple.
void pack_letters(std::string_view letters, uint64_t* high, uint64_t* low, uint64_t* unknown);

// Writes `length` letters, with N for an unknown one. May write kWindow more.
void unpack_letters(const PackedGenome& genome, Position begin, Position length, char* out);

[[nodiscard]] uint64_t count_set_bits(std::span<const uint64_t> words);

// Writes the seeds, of either strand, that begin in the kSeedBatch bases from `first`, in order. Returns their number.
size_t find_seeds(const PackedGenome& genome, Position first, int tests, Seeds& seeds);

struct Coverage {
  int64_t aligned = 0;  // known bases in any alignment
  int64_t spanned = 0;  // bases in contigs of which at least a fifth aligns
};

struct Totals {
  int64_t pairs = 0;  // columns with a known base of each genome
  int64_t mismatches = 0;
  int64_t gaps = 0;  // columns with a base of only one
  int64_t snps = 0;
  Coverage walked;
  Coverage indexed;
};

// Alignments are counted and forgotten whenever they have this many blocks in all, which bounds their memory.
constexpr size_t most_blocks(Position walked_bases) { return std::min<Position>(walked_bases / 128 + 1024, 1 << 20); }
constexpr size_t kBytesForBlock = 160;

[[nodiscard]] Totals align_genomes(const SeededGenome& walked, const SeededGenome& indexed, Workspace& workspace,
                                   const std::stop_token& stop);

[[nodiscard]] bool samples_rule_out(const SeededGenome& walked, const SeededGenome& indexed, double ani);

}  // namespace kindb::align
