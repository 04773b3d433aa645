// Reading repertoire files on every core. Nothing that comes out depends on the threads.
#pragma once

#include <exception>

#include "engine/receptors/receptor_batch.h"
#include "engine/runtime/runtime.h"

namespace kindb {

// What a RepertoireReader gives for one file.
struct RepertoireBatches {
  std::vector<ReceptorBatch> batches;  // in order; the ids in each count from 0
  std::vector<std::string> warnings;
  std::exception_ptr error;
};

// One for each path. Those after the first with an error mean nothing. Batches that `memory` has no room for are left
// out.
[[nodiscard]] std::vector<RepertoireBatches> read_repertoires(std::span<const std::string> paths, Runtime& runtime,
                                                              BatchMemory& memory, const std::stop_token& stop,
                                                              size_t block_bytes);

}  // namespace kindb
