// How genomes lie in segments: after the keys come the scores, then, if there is an index, its order and its lists.
#pragma once

#include "engine/search/row_set.h"
#include "sql/genomes/options.h"

namespace kindb::sql {

[[nodiscard]] std::shared_ptr<const SegmentFormat> genome_format(const GenomeOptions& options);

// The engine's view of a segment. A stored segment always gives the same block, so that GPU copies are reused.
[[nodiscard]] std::shared_ptr<const SketchBlock> block_of(const SegmentReader& segment, int buckets,
                                                          const Catalogue& catalogue);

}  // namespace kindb::sql
