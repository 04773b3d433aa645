#pragma once

#include <memory>
#include <string>

namespace kindb {

// An open GPU. Each feature declares what it does with one, and engine/cuda defines that, so no other folder needs a
// CUDA header. Thread-safe. Must outlive the jobs that use it.
class Gpu {
 public:
  virtual ~Gpu() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // The most device memory that was in use at once.
  [[nodiscard]] virtual size_t peak_bytes() const = 0;
};

// Throws GpuUnavailable if there is no such GPU, and DeviceError if it fails to start. A `memory` of 0 is most of what
// is free, divided by the `openings` that will share the card.
[[nodiscard]] std::unique_ptr<Gpu> open_gpu(int number, size_t memory, size_t openings = 1);

}  // namespace kindb
