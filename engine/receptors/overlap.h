#pragma once

#include "engine/receptors/summaries.h"

namespace kindb {

// What a pair of neighbouring clones adds, from their counts. The last two are whole indices, for distance 0 only.
enum class OverlapMeasure : uint8_t { kProduct, kPairs, kMin, kMax, kMean, kJaccard, kMorisitaHorn };

// Between each two of the set's repertoires, by rows. A clone is a repertoire's rows with one CDR3, V and J, and pairs
// with itself too. Sums are exact, so they do not depend on the threads. An index of two empty repertoires is NaN.
// Throws InputError if the matrix does not fit in the runtime's `memory`.
[[nodiscard]] std::vector<long double> overlap_matrix(NeighbourJob& job, OverlapMeasure measure);

}  // namespace kindb
