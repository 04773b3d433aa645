#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "engine/core/portable.h"
#include "engine/cuda/device.cuh"
#include "engine/io/byte_stream.h"
#include "engine/runtime/runtime.h"

namespace kindb::cuda {

// The pinned buffers through which threads exchange data with one device. Pinning is slow, so they are few and are
// kept. Kernels can address them too. Thread-safe.
class Staging {
 public:
  static constexpr size_t kBytes = 2 << 20;

  struct Buffer {
    Stream stream;  // for work that the borrower waits for
    Pinned memory = make_pinned(kBytes);
    Event uploaded = make_event();
  };
  struct Return {
    Staging* to;
    void operator()(Buffer* buffer) const;
  };
  using Loan = std::unique_ptr<Buffer, Return>;

  explicit Staging(Memory& memory) : memory_(memory) {}

  // Waits while all that the settings allow are lent, so a thread must hold only one. Makes the device current.
  [[nodiscard]] Loan borrow(const Settings& settings);

  // Copies up to `length` bytes of `from` to the device, and returns how many there were.
  size_t upload(ByteStream& from, char* to, size_t length, const Stream& stream, const Settings& settings);

  // Gathers `count` items of `item_bytes` to the device, in the order of `stream`. Every thread calls fill(item,
  // bytes), so the cores verify and copy the next items while the last cross the bus.
  void upload(void* to, size_t count, size_t item_bytes, const std::function<void(size_t, std::span<std::byte>)>& fill,
              const Stream& stream, Runtime& runtime, const std::stop_token& stop);

  // Calls visit(some, first, worker) from every thread, with host copies that together hold `values`.
  template <class T, class Visit>
  void download(std::span<const T> values, Runtime& runtime, Visit visit) {
    constexpr size_t kAtOnce = kBytes / sizeof(T);
    runtime.parallel_for(divide_up(values.size(), kAtOnce), [&](size_t part, int worker) {
      const Loan buffer = borrow(runtime.settings());
      const size_t first = part * kAtOnce, count = std::min(kAtOnce, values.size() - first);
      check(cudaMemcpyAsync(buffer->memory.get(), values.data() + first, count * sizeof(T), cudaMemcpyDeviceToHost,
                            buffer->stream),
            "downloading");
      buffer->stream.wait();
      visit(std::span(reinterpret_cast<const T*>(buffer->memory.get()), count), first, worker);
    });
  }

 private:
  Memory& memory_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<std::unique_ptr<Buffer>> idle_;  // longest idle first, so its copy has probably finished
  size_t buffers_ = 0;
};

}  // namespace kindb::cuda
