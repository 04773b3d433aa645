#include "engine/io/file_version.h"

#include <sys/stat.h>

#include "engine/core/error.h"

namespace kindb {
namespace {

std::optional<FileVersion> version_if_regular(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{status.st_ino, static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec};
}

}  // namespace

std::optional<FileVersion> version_of(const std::string& path) {
  struct stat status{};
  return path != "-" && stat(path.c_str(), &status) == 0 ? version_if_regular(status) : std::nullopt;
}

std::optional<FileVersion> version_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? version_if_regular(status) : std::nullopt;
}

void throw_changed(const std::string& path) {
  throw InputError(path + ": the file changed while it was being read; run again once nothing is writing to it");
}

}  // namespace kindb
