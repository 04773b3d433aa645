#pragma once

#include "engine/filter/screener.h"

namespace kindb {

// Where reads go, by [matched][is the second mate]. With no path for second mates they follow the first; with none at
// all the reads are dropped.
using SplitPaths = std::array<std::array<std::string, 2>, 2>;

// By [matched].
struct SplitCounts {
  std::array<uint64_t, 2> reads{};
  std::array<uint64_t, 2> bases{};
};

// Copies each record, byte for byte and in order, to its file, compressed as that file's suffix says. The files appear
// only when all are whole. Throws InputError.
SplitCounts split_reads(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<ReadSample> samples,
                        ScreenOptions options, const SplitPaths& paths, const Poll& poll);

}  // namespace kindb
