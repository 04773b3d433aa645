#pragma once

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <span>

namespace kindb {

// Zeroed, page-aligned memory that is visited at random, and so asks for huge pages. Untouched pages cost nothing.
template <class T>
class LargeArray : public std::span<T> {
 public:
  LargeArray() = default;
  explicit LargeArray(size_t size) {
#ifdef __SANITIZE_ADDRESS__
    // The sanitizer sees overruns only on the heap.
    if (size * sizeof(T) < 8 << 20) {
      constexpr std::align_val_t kPage{4096};
      owner_.reset(operator new(size * sizeof(T), kPage), [](void* block) { operator delete(block, kPage); });
      std::span<T>::operator=({static_cast<T*>(std::memset(owner_.get(), 0, size * sizeof(T))), size});
      return;
    }
#endif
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
