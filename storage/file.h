#pragma once

#include <sys/stat.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

namespace kindb::storage {

// An open file. Failures are StoreErrors that name it.
class File {
 public:
  File(std::string path, int flags, mode_t mode = 0666);
  // Takes over what open() has just returned.
  File(int descriptor, const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // An empty file in the temporary directory that has no name, and so vanishes when it is closed.
  static std::unique_ptr<File> unnamed();

  // A path that opens this very file, even if it has been renamed or has no name.
  [[nodiscard]] std::string reopening_path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  [[nodiscard]] struct stat status() const;
  // Whether all of `out` was read.
  [[nodiscard]] bool read_at(size_t offset, std::span<std::byte> out) const;
  void set_mode(mode_t mode) const;
  void resize(size_t bytes) const;
  void sync() const;

  // A lock that belongs to this open file, not to the process, so it also orders connections within one process, and
  // closing another descriptor does not drop it. The system releases it if the process dies.
  class Lock {
   public:
    // Calls `waiting` while another holds the lock; it may throw.
    Lock(const File& file, bool exclusive, const std::function<void()>& waiting);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int descriptor_;
  };

 private:
  void check(int result) const;

  std::string path_;
  int descriptor_;
};

// Makes the creation, removal or renaming of `path` survive a power failure.
void sync_directory_of(const std::string& path);
void sync_if_present(const std::string& path);

[[nodiscard]] bool on_network_file_system(const std::string& path);

}  // namespace kindb::storage
