// ANI, aligned fractions and SNPs of two genomes, by seeding and extending alignments.
#pragma once

#include <array>
#include <optional>
#include <stop_token>

#include "engine/align/seeded_genome.h"
#include "engine/core/aligned_pair.h"

namespace kindb::align {

// Memory that one thread can reuse from pair to pair, since fresh pages cost as much as aligning them does.
using Workspace = std::array<BitPlane, 4>;

// Aligns two genomes on the calling thread. Exchanging them only exchanges the two fractions. Returns nothing if too
// little aligns to mean anything. Throws Cancelled after a request to stop.
[[nodiscard]] std::optional<Alignment> align_pair(const SeededGenome& query, const SeededGenome& ref,
                                                  Workspace& workspace, const std::stop_token& stop = {});

// Whether a sample shows the pair's ANI to be well below `ani`, in a tenth of the time that align_pair would take.
// False says nothing.
[[nodiscard]] bool is_clearly_below(const SeededGenome& query, const SeededGenome& ref, double ani);

// The most working memory that align_pair takes for genomes of these sizes.
[[nodiscard]] size_t working_bytes(uint64_t query_bases, uint64_t ref_bases);

}  // namespace kindb::align
