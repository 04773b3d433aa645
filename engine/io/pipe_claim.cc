#include "engine/io/pipe_claim.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <map>
#include <mutex>

#include "engine/core/error.h"
#include "engine/io/file_guard.h"

namespace kindb {
namespace {

struct ClaimedPipes {
  std::mutex mutex;
  std::map<std::pair<uint64_t, uint64_t>, std::weak_ptr<const void>> pipes;  // each is claimed until this expires
  std::shared_ptr<const void> for_ever = std::make_shared<char>();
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
  const bool can_refill = path != "-" && fstatfs(descriptor, &file_system) == 0 && file_system.f_type != PIPEFS_MAGIC;
  until_ = can_refill ? InputScope::newest() : claimed_pipes().for_ever;
  const std::lock_guard lock(claimed_pipes().mutex);
  std::weak_ptr<const void>& claimed = claimed_pipes().pipes[pipe_];
  if (!claimed.expired()) {
    throw InputError(fmt::format("{} can be read only once; save it to a file, or keep its rows in a table",
                                 path == "-" ? "standard input" : "the pipe " + path));
  }
  claimed = claimed_pipes().for_ever;
}

PipeClaim::~PipeClaim() {
  const std::lock_guard lock(claimed_pipes().mutex);
  const auto claim = claimed_pipes().pipes.find(pipe_);
  if (claim != claimed_pipes().pipes.end()) claim->second = was_read_ ? until_ : std::weak_ptr<const void>();
}

}  // namespace kindb
