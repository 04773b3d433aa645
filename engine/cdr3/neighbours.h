#pragma once

#include "engine/cdr3/variants.h"

namespace kindb {

// Calls with one worker number, which is below the runtime's threads, never overlap.
using PairSink = std::function<void(std::span<const ItemPair> pairs, int worker)>;

// Gives `take` each pair of different items that are neighbours, once, in no order. Variants are grouped in as many
// rounds as the runtime's `memory` demands, and pairs are never held. Returns the number of pairs compared.
uint64_t find_neighbours(const ReceptorSet& set, Runtime& runtime, const std::stop_token& stop, const PairSink& take);

}  // namespace kindb
