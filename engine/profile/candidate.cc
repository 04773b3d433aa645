#include "engine/profile/candidate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <string>

#include "engine/align/simd.h"
#include "engine/profile/hash_set.h"
#include "engine/simd/bases.h"
#include "engine/simd/small_hashes.h"
#include "engine/sketch/tiers.h"

namespace kindb::profile {
namespace {

// In a genome that is mostly repeats, such as a circle that was written twice, their first copies are measured.
void leave_repeats_unmeasured(std::span<ReferenceKmer> kmers) {
  HashSet seen(kmers.size());
  std::vector<uint64_t> again;
  for (ReferenceKmer& kmer : kmers) {
    if (seen.insert(kmer.hash)) continue;
    kmer.measured = false;
    again.push_back(kmer.hash);
  }
  if (4 * again.size() > kmers.size()) return;
  HashSet repeats(again.size());
  for (const uint64_t hash : again) repeats.insert(hash);
  for (ReferenceKmer& kmer : kmers) kmer.measured = kmer.measured && !repeats.contains(kmer.hash);
}

bool is_enough_seen(size_t seen, size_t measured) {
  return seen >= kFewestSeen && static_cast<double>(seen) >= kLeastShareSeen * static_cast<double>(measured);
}

struct SeenCell {
  uint32_t bucket;
  Score score;
  CountedKmer kmer;
  double chance;  // that any one k-mer falls in it
};

constexpr double kMostByChance = 1.0 / 16;

struct TrustedCells {
  size_t cells = 0;
  size_t seen = 0;
  uint32_t least_occurrences = 1;
};

// Higher scores have narrower cells. Takes as many as leave chance a small part of what is seen. In a large sample that
// is few, unless rare k-mers are ignored, which loses nothing of a genome whose own are much more frequent.
TrustedCells trust_cells(std::span<const SeenCell> best_first, int level, const SampleKmers& sample) {
  const uint32_t least = 1U << level;
  const double distinct = sample.distinct(level);
  TrustedCells trusted{.least_occurrences = least};
  double by_chance = 0;
  size_t seen = 0;
  size_t well_above = 0;
  for (size_t at = 0; at < best_first.size(); ++at) {
    const uint32_t occurrences = best_first[at].kmer.count.occurrences;
    by_chance += best_first[at].chance * distinct;
    seen += occurrences >= least ? 1 : 0;
    well_above += level == 0 ? (occurrences != 0 ? 1 : 0) : (occurrences >= 3 * least ? 1 : 0);
    if (by_chance <= kMostByChance * static_cast<double>(seen) && 2 * well_above >= seen)
      trusted = {at + 1, seen, least};
  }
  return trusted;
}

// False only if trust_cells() would find too few at every level, as for most sketches that chance let through. It needs
// no sorting, since all cells of one tier have the same chance.
bool may_be_trusted(std::span<const SeenCell> cells, const SampleKmers& sample) {
  constexpr int kTiers = 64;
  std::array<double, kTiers> chances{};
  std::array<std::array<int, SampleKmers::kLevels + 1>, kTiers> by_bits{};
  for (const SeenCell& cell : cells) {
    const int tier = tier_of(cell.score, sample.params());
    chances[tier] += cell.chance;
    ++by_bits[tier][std::min<int>(std::bit_width(uint32_t{cell.kmer.count.occurrences}), SampleKmers::kLevels)];
  }
  for (int level = 0; level < SampleKmers::kLevels; ++level) {
    const double distinct = sample.distinct(level);
    double by_chance = 0;
    size_t seen = 0;
    for (int tier = kTiers - 1; tier >= 0; --tier) {
      seen += std::accumulate(by_bits[tier].begin() + level + 1, by_bits[tier].end(), 0);
      if (seen >= kFewestSeen && by_chance <= kMostByChance * static_cast<double>(seen)) return true;
      by_chance += chances[tier] * distinct;
    }
  }
  return false;
}

}  // namespace

std::vector<ReferenceKmer> kmers_of_genome(const align::PackedGenome& genome, std::span<const Score> scores,
                                           const Selection& selection, const Recipe& recipe,
                                           const std::stop_token& stop) {
  constexpr auto kStretch = static_cast<align::Position>(simd::kMaxWindows);
  constexpr align::Position kLongestWithDense = 1 << 18;  // a longer one competes with no short reference
  const SketchParams& params = selection.params;
  SelectionView view = selection.view();
  if (genome.size() > kLongestWithDense) view.ceiling = largest_hash_with(kSparseZeros);
  const Score least = lowest_selected(scores, params);
  std::vector<ReferenceKmer> kmers;
  kmers.reserve((genome.size() + genome.size() / 16) >> kSparseZeros);
  std::string letters(simd::kMaxWindows + kMaxK + 2 * simd::kMaxVectorBytes, 0);
  std::array<uint64_t, simd::kMaxWindows + simd::kHashSlack> hashes;
  std::array<uint16_t, hashes.size()> starts;
  for (align::Position begin = 0; begin < genome.size();) {
    throw_if_stopped(stop);
    const align::Position end = genome.contig_at(begin).end;
    const align::Position length = std::min(end - begin, kStretch + params.k - 1);
    align::unpack_letters(genome, begin, length, letters.data());
    const size_t found = simd::find_small_hashes(std::string_view(letters).substr(0, length), params, view.ceiling,
                                                 hashes.data(), starts.data());
    for (size_t at = 0; at < found; ++at) {
      const uint64_t hash = hashes[at];
      if (!view.selects(hash) || (recipe.blacklist && std::ranges::binary_search(recipe.blacklist->hashes(), hash)))
        continue;
      const Score own = scores[bucket_of(hash, params)];
      kmers.push_back({hash, static_cast<uint32_t>(begin + starts[at]),
                       is_sparse(hash) || (own >= least && own == score_of(hash, params))});
    }
    begin = std::min(begin + kStretch, end);
  }
  leave_repeats_unmeasured(kmers);
  return kmers;
}

std::optional<Candidate> candidate_by_sequence(SpillArray<ReferenceKmer> kmers, const SampleKmers& sample,
                                               SpillMemory& memory) {
  constexpr size_t kAhead = 12;
  std::vector<KmerCount> counts(kmers.size());
  size_t measured = 0;
  size_t seen = 0;
  for (size_t at = 0; at < kmers.size(); ++at) {
    if (at + 2 * kAhead < kmers.size()) {
      sample.prefetch_bin(kmers[at + 2 * kAhead].hash);
      sample.prefetch_kmers(kmers[at + kAhead].hash);
    }
    if (!kmers[at].measured) continue;
    counts[at] = sample.count_of(kmers[at].hash);
    ++measured;
    seen += counts[at].occurrences != 0 ? 1 : 0;
  }
  if (!is_enough_seen(seen, measured)) return std::nullopt;
  Candidate candidate{.kmers = std::move(kmers), .counts = memory.allocate<KmerCount>(counts.size())};
  std::ranges::copy(counts, candidate.counts.begin());
  return candidate;
}

std::optional<Candidate> candidate_by_sketch(std::span<const Score> scores, const SampleKmers& sample,
                                             SpillMemory& memory) {
  const Score least = lowest_selected(scores, sample.params());
  std::vector<SeenCell> cells;
  for (uint32_t bucket = 0; bucket < scores.size(); ++bucket) {
    if (scores[bucket] >= least)
      cells.push_back({bucket, scores[bucket], sample.commonest_in_cell(bucket, scores[bucket]),
                       sample.load_of_cell(scores[bucket], 1)});
  }
  if (!may_be_trusted(cells, sample)) return std::nullopt;
  std::ranges::sort(cells, std::greater(), [](const SeenCell& cell) { return cell.score << 13 | cell.bucket; });
  TrustedCells best;
  for (int level = 0; level < SampleKmers::kLevels; ++level) {
    const TrustedCells trusted = trust_cells(cells, level, sample);
    if (trusted.cells > best.cells && is_enough_seen(trusted.seen, trusted.cells)) best = trusted;
    if (best.cells == cells.size()) break;
  }
  if (best.cells == 0) return std::nullopt;
  Candidate candidate{.by_sketch = true,
                      .kmers = memory.allocate<ReferenceKmer>(best.cells),
                      .counts = memory.allocate<KmerCount>(best.cells)};
  for (size_t at = 0; at < best.cells; ++at) {
    const CountedKmer& kmer = cells[at].kmer;
    candidate.kmers[at] = {kmer.hash(), cells[at].bucket, true};
    candidate.counts[at] = kmer.count.occurrences >= best.least_occurrences ? kmer.count : KmerCount{};
  }
  return candidate;
}

}  // namespace kindb::profile
