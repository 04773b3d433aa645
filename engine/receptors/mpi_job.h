#pragma once

#include <optional>

#include "engine/receptors/neighbours.h"

namespace kindb {

// Runs the job on the settings' team, and returns the pairs compared. Nothing, and no pair is given, if there is no
// team or the job is one piece.
[[nodiscard]] std::optional<uint64_t> find_neighbours_on_ranks(const NeighbourJob& job, const PairSink& take);

}  // namespace kindb
