#include "engine/runtime/spill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

#include "engine/core/large_array.h"
#include "engine/core/portable.h"

namespace kindb {
namespace {

// The disk space is reserved at once, since a mapped file that cannot grow would kill the process.
std::shared_ptr<std::byte> map_temporary_file(size_t bytes) {
  const int descriptor = open_temporary_file();
  int failure = errno;
  void* mapped = MAP_FAILED;
  if (descriptor >= 0) {
    failure = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
    if (failure == 0) {
      mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
      failure = errno;
    }
    close(descriptor);
  }
  if (mapped == MAP_FAILED) throw std::system_error(failure, std::generic_category(), "a temporary file (in TMPDIR)");
  return {static_cast<std::byte*>(mapped), [bytes](std::byte* first) { munmap(first, bytes); }};
}

}  // namespace

int open_temporary_file() {
  std::string name = std::filesystem::temp_directory_path() / "kindb-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(name.c_str());
  return descriptor;
}

std::shared_ptr<void> SpillMemory::allocate_bytes(size_t bytes) {
  constexpr size_t kWorthHugePages = 2 << 20;
  if (bytes == 0) return nullptr;
  if (used_->fetch_add(bytes) + bytes > budget_) {
    *used_ -= bytes;
    return allocate_in_file(bytes);
  }
  if (bytes >= kWorthHugePages) {
    const LargeArray<std::byte> array(bytes);
    return {array.data(), [array, bytes, used = used_](void*) { *used -= bytes; }};
  }
  return {operator new(bytes), [bytes, used = used_](void* block) {
            operator delete(block);
            *used -= bytes;
          }};
}

// Small arrays share a file, since a process may have only so many mappings.
std::shared_ptr<void> SpillMemory::allocate_in_file(size_t bytes) {
  constexpr size_t kFileBytes = 32 << 20;
  if (bytes >= kFileBytes / 4) return map_temporary_file(bytes);
  bytes = round_up(bytes, alignof(std::max_align_t));
  const std::lock_guard lock(mutex_);
  if (rest_of_file_.size() < bytes) {
    file_ = map_temporary_file(kFileBytes);
    rest_of_file_ = {file_.get(), kFileBytes};
  }
  std::shared_ptr<void> part(file_, rest_of_file_.data());
  rest_of_file_ = rest_of_file_.subspan(bytes);
  return part;
}

}  // namespace kindb
