// What the operating system allows this process, and what it inherited.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <string>

namespace kindb {

// Containers and batch schedulers slow a job that passes its CPU quota, and kill one that passes its memory limit.
struct ProcessLimits {
  int cores;      // that it may run on
  int cpu_quota;  // in cores, rounded up; shared with the other processes of its control group
  size_t memory;  // bytes

  // Reads control groups of either version, from the /proc and /sys under `root`.
  static ProcessLimits read(const std::string& root = "/");
};

// Deletes an object, except in a forked child. There its threads do not exist, so waiting for them would never end.
struct DeleteUnlessForked {
  pid_t creator = getpid();

  [[nodiscard]] bool forked() const { return getpid() != creator; }
  template <class T>
  void operator()(T* object) const {
    if (!forked()) delete object;
  }
};

}  // namespace kindb
