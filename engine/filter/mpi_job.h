#pragma once

#include "engine/filter/split.h"

namespace kindb {

// classify_reads, with a sample a piece if the settings have a team and no sample is a pipe.
void classify_reads_on_ranks(Runtime& runtime, const ClassifyJob& job,
                             const std::function<void(ClassifiedReads&)>& visit, const Poll& poll);

}  // namespace kindb
