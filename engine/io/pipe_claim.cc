#include "engine/io/pipe_claim.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <mutex>
#include <set>

#include "engine/core/error.h"

namespace kindb {
namespace {

struct ClaimedPipes {
  std::mutex mutex;
  std::set<std::pair<uint64_t, uint64_t>> pipes;
};

// Never destroyed, since a reader may outlive the program's static objects.
ClaimedPipes& claimed_pipes() {
  static auto* const claimed = new ClaimedPipes;
  return *claimed;
}

}  // namespace

PipeClaim::PipeClaim(int descriptor, const std::string& path) {
  struct stat status{};
  struct statfs file_system{};
  // A terminal or a device has no end to be left at.
  if (fstat(descriptor, &status) != 0 || S_ISCHR(status.st_mode)) return;
  pipe_ = {status.st_dev, status.st_ino};
  can_refill_ = path != "-" && fstatfs(descriptor, &file_system) == 0 && file_system.f_type != PIPEFS_MAGIC;
  const std::lock_guard lock(claimed_pipes().mutex);
  if (!claimed_pipes().pipes.insert(pipe_).second) {
    throw InputError(fmt::format("{} can be read only once; save it to a file, or keep its rows in a table",
                                 path == "-" ? "standard input" : "the pipe " + path));
  }
}

PipeClaim::~PipeClaim() {
  const std::lock_guard lock(claimed_pipes().mutex);
  if (!used_up_) claimed_pipes().pipes.erase(pipe_);
}

}  // namespace kindb
