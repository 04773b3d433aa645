#include "engine/align/alignment.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/align/simd.h"

namespace kindb::align {
namespace {

// The smaller genome is walked, whichever is the query, so the order of the arguments changes nothing.
std::tuple<Position, uint64_t> walking_order(const SeededGenome& genome) {
  return {genome.bases().size(), genome.bases().fingerprint()};
}

}  // namespace

std::optional<Alignment> align_pair(const SeededGenome& query, const SeededGenome& ref, Workspace& workspace,
                                    const std::stop_token& stop) {
  const bool walks_query = walking_order(query) <= walking_order(ref);
  const SeededGenome& walked = walks_query ? query : ref;
  const SeededGenome& indexed = walks_query ? ref : query;
  if (walked.bases().stats().acgt == 0 || indexed.bases().stats().acgt == 0) return std::nullopt;
  if (walking_order(walked) == walking_order(indexed)) return Alignment{1, 1, 1, 0};
  const Totals totals = align_genomes(walked, indexed, workspace, stop);
  const auto ratio = [](auto part, auto whole) { return static_cast<double>(part) / static_cast<double>(whole); };
  Alignment alignment{.ani = 0,
                      .query_aligned = ratio(totals.walked.aligned, walked.bases().stats().acgt),
                      .ref_aligned = ratio(totals.indexed.aligned, indexed.bases().stats().acgt),
                      .snps = totals.snps,
                      .query_spanned = ratio(totals.walked.spanned, walked.bases().size()),
                      .ref_spanned = ratio(totals.indexed.spanned, indexed.bases().size())};
  if (totals.pairs == 0 || std::max(alignment.query_aligned, alignment.ref_aligned) < kLeastAligned)
    return std::nullopt;
  alignment.ani = ratio(totals.pairs - totals.mismatches, totals.pairs + totals.gaps);
  if (!walks_query) {
    std::swap(alignment.query_aligned, alignment.ref_aligned);
    std::swap(alignment.query_spanned, alignment.ref_spanned);
  }
  return alignment;
}

bool is_clearly_below(const SeededGenome& query, const SeededGenome& ref, double ani) {
  return walking_order(query) <= walking_order(ref) ? samples_rule_out(query, ref, ani)
                                                    : samples_rule_out(ref, query, ani);
}

size_t working_bytes(uint64_t query_bases, uint64_t ref_bases) {
  const auto [walked, indexed] = std::minmax(query_bases, ref_bases);
  return (3 * walked + 2 * indexed) / 8 + most_blocks(static_cast<Position>(walked)) * kBytesForBlock;
}

}  // namespace kindb::align
