// What mpirun or srun has told this process through its environment.
#pragma once

#include "engine/ranks/link.h"

namespace kindb::shell {

// The link to the other processes that were started with this one. Null if there are none, or KINDB_RANKS is `off`.
// Throws InputError if there are some but they cannot be joined, since each would then do the whole job.
[[nodiscard]] std::unique_ptr<Link> link_to_ranks();

// Whether this is the only process, or the first of those that were started together.
[[nodiscard]] bool is_first_process();

// The number of GPUs that this process may use, or 0 without a driver.
[[nodiscard]] int count_gpus();

}  // namespace kindb::shell
