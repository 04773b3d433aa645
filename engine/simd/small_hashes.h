// Finding the few k-mers of a sequence whose hashes are small, with the widest instructions that this CPU has.
#pragma once

#include <span>
#include <string_view>

#include "engine/core/kmer.h"

namespace kindb::simd {

constexpr size_t kMaxWindows = 8192;
constexpr int kHashSlack = 3;

// Hashes each k-mer of `letters`, which has at most kMaxWindows windows, and writes out the hashes that are at most
// `ceiling`, and possibly a few more. Returns their number; up to kHashSlack further words are overwritten. The
// hashes are in order of their windows. If `offsets` is not null, it gets where each begins, with the same slack.
size_t find_small_hashes(std::string_view letters, const SketchParams& params, uint64_t ceiling, uint64_t* out,
                         uint16_t* offsets = nullptr);

// At least the largest of `hashes`, and with the same upper 32 bits.
uint64_t hash_ceiling(std::span<const uint64_t> hashes);

}  // namespace kindb::simd
