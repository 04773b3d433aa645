#pragma once

#include <optional>

#include "engine/cdr3/neighbours.h"

namespace kindb {

// find_neighbours on the settings' team. Nothing, and no pair is given, if there is none or the job is one piece.
[[nodiscard]] std::optional<uint64_t> find_neighbours_on_ranks(const ReceptorSet& set, Runtime& runtime,
                                                               const std::stop_token& stop, const PairSink& take);

}  // namespace kindb
