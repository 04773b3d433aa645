#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "engine/cuda/device.cuh"
#include "engine/cuda/gpu.h"

namespace kindb::cuda {

// The pinned buffers through which every lane's files reach the device. Pinning is slow, so they are few and are kept.
class Staging {
 public:
  static constexpr size_t kBytes = 2 << 20;

  // Copies up to `length` bytes of `from` to the device, and returns how many there were.
  size_t upload(ByteStream& from, char* to, size_t length, const Stream& stream, size_t most_buffers);

 private:
  struct Buffer {
    Pinned memory = make_pinned(kBytes);
    Event uploaded = make_event();
  };
  std::unique_ptr<Buffer> take(size_t most_buffers);

  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<std::unique_ptr<Buffer>> idle_;  // longest idle first, so its copy has probably finished
  size_t buffers_ = 0;
};

std::unique_ptr<GpuSketcher> make_sketcher(Memory& memory, Staging& staging, Runtime& runtime, const Recipe& recipe,
                                           size_t budget, const ReadOptions& options);

}  // namespace kindb::cuda
