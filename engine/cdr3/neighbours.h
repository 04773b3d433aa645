#pragma once

#include "engine/cdr3/variants.h"

namespace kindb {

// Calls with one worker number, which is below the runtime's threads, never overlap.
using PairSink = std::function<void(std::span<const ItemPair> pairs, int worker)>;

// Gives `take` each pair of different items that are neighbours, once, in no order. Variants are grouped in as many
// rounds as the runtime's `memory` demands, and pairs are never held. Returns the number of pairs compared.
uint64_t find_neighbours(const ReceptorSet& set, Runtime& runtime, const std::stop_token& stop, const PairSink& take);

// One of `parts` ranges of the variants of the pass for one length.
struct VariantPart {
  uint32_t longest;
  uint32_t part = 0;
  uint32_t parts = 1;
};

// The same for the pairs that belong to some parts, in this process alone.
uint64_t find_neighbours_in(std::span<const VariantPart> parts, const ReceptorSet& set, Runtime& runtime,
                            const std::stop_token& stop, const PairSink& take);

}  // namespace kindb
