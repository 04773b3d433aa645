#include "engine/runtime/process.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>

#include "engine/core/portable.h"

namespace kindb {
namespace {

// A group without a limit has no such file, or has "max" or -1 in it.
void apply_control_group(const std::filesystem::path& group, ProcessLimits& limits) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (size_t bytes = 0; std::ifstream(group / name) >> bytes) limits.memory = std::min(limits.memory, bytes);
  }
  int64_t quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) limits.cpu_quota = std::min<size_t>(limits.cpu_quota, divide_up(quota, period));
}

}  // namespace

ProcessLimits ProcessLimits::read(const std::string& root) {
  cpu_set_t allowed;
  const bool bound = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  ProcessLimits limits{.cores = bound ? CPU_COUNT(&allowed) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
                       .cpu_quota = INT_MAX,
                       .memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)};
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      limits.memory = std::min<size_t>(limits.memory, limit.rlim_cur);
  }
  // Each line is "number:controllers:/group". Version 1 mounts a folder for the controllers; version 2 lists none.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, name; getline(getline(getline(groups, number, ':'), controllers, ':'), name);) {
    if (!controllers.empty() && controllers.find("cpu") == std::string::npos &&
        controllers.find("memory") == std::string::npos)
      continue;
    if (controllers == "cpuacct,cpu") controllers = "cpu,cpuacct";  // RHEL 7 lists them in another order than it mounts
    // The limits of the groups above apply too. In a container only the topmost may be there.
    const std::filesystem::path mount = std::filesystem::path(root) / "sys/fs/cgroup" / controllers;
    for (auto group = std::filesystem::path(name).relative_path(); !group.empty(); group = group.parent_path())
      apply_control_group(mount / group, limits);
    apply_control_group(mount, limits);
  }
  return limits;
}

}  // namespace kindb
