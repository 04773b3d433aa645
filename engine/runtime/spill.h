// Working memory that overflows into temporary files.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

namespace kindb {

// Returns the descriptor of a new file in TMPDIR that has no name, or -1 with errno set.
[[nodiscard]] int open_temporary_file();

// Uninitialised values. Copies share them, and the last one frees them.
template <class T>
struct SpillArray : std::span<T> {
  std::shared_ptr<void> owner;
};

// Gives out ordinary memory up to a budget, and then maps nameless files in TMPDIR, which the system may page out.
// Thread-safe. Its arrays may outlive it.
class SpillMemory {
 public:
  explicit SpillMemory(size_t budget) : budget_(budget) {}

  // Throws std::system_error if a temporary file is needed and cannot be had.
  template <class T>
  [[nodiscard]] SpillArray<T> allocate(size_t count) {
    std::shared_ptr<void> owner = allocate_bytes(count * sizeof(T));
    return {{static_cast<T*>(owner.get()), count}, owner};
  }

  // Whether there is room for what is merely worth keeping.
  [[nodiscard]] bool is_roomy() const { return *used_ < budget_ / 2; }

 private:
  std::shared_ptr<void> allocate_bytes(size_t bytes);
  std::shared_ptr<void> allocate_in_file(size_t bytes);

  size_t budget_;
  std::shared_ptr<std::atomic<size_t>> used_ = std::make_shared<std::atomic<size_t>>(0);
  std::mutex mutex_;
  std::shared_ptr<std::byte> file_;  // the latest
  std::span<std::byte> rest_of_file_;
};

}  // namespace kindb
