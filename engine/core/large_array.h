#pragma once

#include <sys/mman.h>

#include <memory>
#include <span>

namespace kindb {

// Zeroed, page-aligned memory that is visited at random, and so asks for huge pages. Untouched pages cost nothing.
template <class T>
class LargeArray : public std::span<T> {
 public:
  LargeArray() = default;
  explicit LargeArray(size_t size) {
    const size_t bytes = size * sizeof(T) + 1;
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    owner_.reset(memory, [bytes](void* mapped) { munmap(mapped, bytes); });
    madvise(memory, bytes, MADV_HUGEPAGE);
    std::span<T>::operator=({static_cast<T*>(memory), size});
  }

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace kindb
