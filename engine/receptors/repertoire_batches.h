// Reading repertoire files on every core. Nothing that comes out depends on the threads.
#pragma once

#include <exception>

#include "engine/receptors/receptor_batch.h"
#include "engine/receptors/repertoire_head.h"
#include "engine/runtime/runtime.h"

namespace kindb {

// What a RepertoireReader gives for one file.
struct RepertoireBatches {
  std::shared_ptr<const RepertoireHead> head;
  std::vector<ReceptorBatch> batches;  // in order; the ids in each count from 0
  std::vector<std::string> warnings;
  std::exception_ptr error;
};

// One for each file. Without `keep_going`, those after the first error that is no SideFile mean nothing. Batches that
// `memory` has no room for are left out.
[[nodiscard]] std::vector<RepertoireBatches> read_repertoires(std::span<const Sample> files,
                                                              const RepertoireOptions& options, Runtime& runtime,
                                                              BatchMemory& memory, const std::stop_token& stop);

}  // namespace kindb
