// What alignment says of a pair of genomes.
#pragma once

#include <cstdint>
#include <optional>

namespace kindb {

// Below this fraction of both genomes, what aligns is rRNA genes and mobile elements, which say nothing of the rest.
constexpr double kLeastAligned = 0.1;
// The fraction that two genomes are taken to share, at the least, when their sketches rule out an ANI.
constexpr double kUsualMinAligned = 0.25;

struct Alignment {
  double ani;            // matches over columns, indels included, where each base is in at most one column
  double query_aligned;  // the fraction of the query's known bases that lie in an alignment
  double ref_aligned;
  int64_t snps;
  double query_spanned = 1;  // the fraction of the query's bases that lie in contigs of which a good part aligns
  double ref_spanned = 1;

  bool operator==(const Alignment&) const = default;
};

struct AlignedPair {
  bool has_sequences = false;
  std::optional<Alignment> alignment;  // nothing without both sequences, or if too little aligns
};

struct RowPair {
  uint32_t query;
  uint32_t ref;
};

// The lowest `wkid` that the sketches of two genomes can have, if `aligned` of the smaller genome aligns and identical
// coverage would give `wkid`. The factor allows for the sampling of buckets.
constexpr double least_wkid(double wkid, double aligned) { return 0.7 * aligned * wkid; }

}  // namespace kindb
