#pragma once

#include "engine/ranks/job.h"

namespace kindb {

// Every job that rank 0 may give to a worker, for serve_team.
[[nodiscard]] std::vector<JobKind> all_jobs();

}  // namespace kindb
