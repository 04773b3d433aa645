// The C++ side of the jobs in bench/matrix/jobs.py.
#pragma once

#include <string>
#include <vector>

#include "engine/runtime/runtime.h"

namespace kindb::bench {

struct EngineJob {
  std::string name;
  std::vector<std::string> arguments;
  std::string device = "auto";
  Settings settings;
  bool avx2 = false;
};

// Prints the number of rows that the job's SQL would give, the sum of its checked column, and the seconds spent on
// what SQL finds already stored.
void run_engine_job(const EngineJob& job);

}  // namespace kindb::bench
