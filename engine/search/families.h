// Grouping sketches by likeness. Groups only steer the work between routes; no result depends on them.
#pragma once

#include <span>
#include <stop_token>

#include "engine/core/kmer.h"
#include "engine/runtime/runtime.h"

namespace kindb {

// For each row, the first row of its family: those linked, directly or not, by a run of four equal scores. Members of
// a species nearly always link, and other rows nearly never.
[[nodiscard]] std::vector<uint32_t> label_families(Runtime& runtime, std::span<const Score* const> rows, int buckets,
                                                   const std::stop_token& stop);

}  // namespace kindb
