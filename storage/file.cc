#include "storage/file.h"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>

#include "storage/error.h"
#include "storage/format.h"

// Linux has had it since 3.15, but the headers of glibc 2.17, which the wheel is built with, hide it.
#ifndef F_OFD_SETLK
#define F_OFD_SETLK 37
#endif

namespace kindb::storage {
namespace {

// Byte 0 is the lock. A writer holds byte 1 while it waits, which keeps a stream of readers from starving it.
constexpr off_t kLockByte = 0, kQueueByte = 1;

bool try_lock(int descriptor, short type, off_t first, off_t length = 1) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = first;
  lock.l_len = length;
  return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

}  // namespace

File::File(std::string path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  check(descriptor_);
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
}

File::File(int descriptor, const std::string& path) : descriptor_(descriptor) {
  if (descriptor < 0) throw_failure(path, errno);
  path_ = path;
}

File::~File() { close(descriptor_); }

std::unique_ptr<File> File::unnamed() {
  const std::string path = std::filesystem::temp_directory_path() / ("kindb-" + to_hex(random_id()));
  auto file = std::make_unique<File>(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
  return file;
}

void File::check(int result) const {
  if (result < 0) throw_failure(path_, errno);
}

struct stat File::status() const {
  struct stat status{};
  check(fstat(descriptor_, &status));
  return status;
}

bool File::read_at(size_t offset, std::span<std::byte> out) const {
  return pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset)) == std::ssize(out);
}

// Some file systems have no modes, which is no reason to fail.
void File::set_mode(mode_t mode) const { static_cast<void>(fchmod(descriptor_, mode)); }

void File::resize(size_t bytes) const { check(ftruncate(descriptor_, static_cast<off_t>(bytes))); }

// Some file systems cannot sync a directory.
void File::sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) check(-1);
}

File::Lock::Lock(const File& file, bool exclusive, const std::function<void()>& waiting)
    : descriptor_(file.descriptor_) {
  const short type = exclusive ? F_WRLCK : F_RDLCK;
  const auto take = [&](off_t first, off_t length) {
    while (!try_lock(descriptor_, type, first, length)) {
      if (errno != EAGAIN && errno != EACCES && errno != EINTR) file.check(-1);
      if (waiting) waiting();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  try {
    if (exclusive) take(kQueueByte, 1);
    take(kLockByte, 2 - static_cast<int>(exclusive));
  } catch (...) {
    try_lock(descriptor_, F_UNLCK, kLockByte, 2);
    throw;
  }
  try_lock(descriptor_, F_UNLCK, kQueueByte);
}

File::Lock::~Lock() { try_lock(descriptor_, F_UNLCK, kLockByte); }

void sync_directory_of(const std::string& path) {
  File(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

// Only the opening itself can tell, since another process may make or remove the file at any time.
void sync_if_present(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0 || errno != ENOENT) File(descriptor, path).sync();
}

bool on_network_file_system(const std::string& path) {
  // NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS and Ceph.
  constexpr std::array<uint32_t, 8> kTypes{0x6969,     0x517B,     0xFF534D42, 0xFE534D42,
                                           0x0BD00BD0, 0x47504653, 0x19830326, 0x00C36400};
  struct statfs disk{};
  return statfs(path.c_str(), &disk) == 0 && std::ranges::count(kTypes, static_cast<uint32_t>(disk.f_type)) != 0;
}

}  // namespace kindb::storage
