// Seeded receptors, and the plain definition of their being neighbours.
#pragma once

#include "engine/receptors/receptor.h"
#include "tests/support/genomes.h"

namespace kindb::test {

struct OwnedReceptor {
  std::string repertoire, cdr3, v, j, locus;
  int64_t count = 1;

  [[nodiscard]] Receptor view() const { return {repertoire, cdr3, v, j, locus, count}; }
};

// Families of near and equal strings from 1 to `longest` letters, many of low complexity, with alleles, unresolved
// genes and mixed loci.
std::vector<OwnedReceptor> awkward_receptors(size_t count, size_t longest, Random& random);

// Of those receptors' genes.
std::string plain_gene(const std::string& call);
// The distance, if they are neighbours.
std::optional<int> plain_nearness(const OwnedReceptor& a, const OwnedReceptor& b, const Nearness& nearness);

}  // namespace kindb::test
