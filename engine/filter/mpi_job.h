#pragma once

#include "engine/filter/split.h"

namespace kindb {

// sort_reads, with a sample a piece if the settings have a team and no sample is a pipe.
void spread_sort_reads(Runtime& runtime, const SortJob& job, const std::function<void(SortedReads&)>& visit,
                       const Poll& poll);

}  // namespace kindb
