// Seeded inputs.
#pragma once

#include <random>

#include "engine/core/counts.h"
#include "engine/sketch/sketch.h"

namespace kindb::test {

using Random = std::mt19937_64;

std::string random_bases(size_t length, Random& random);
std::string mutated(std::string bases, double rate, Random& random);
std::string reverse_complement(std::string_view bases);
std::string fasta(std::string_view title, std::string_view bases, size_t width = 70, std::string_view line_end = "\n");

// Families of every size and closeness, identical rows, extreme scores, and empty and nearly empty sketches.
std::vector<Sketch> awkward_sketches(size_t count, const SketchParams& params, uint64_t seed);

// The plain definitions, against which the fast paths are tested.
Counts compare_scalar(const Score* query, const Score* ref, int buckets);
void add_kmers_scalar(std::string_view letters, const SketchParams& params, std::span<Score> scores);

}  // namespace kindb::test
