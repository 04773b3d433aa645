#pragma once

#include "engine/cuda/residence.cuh"
#include "engine/cuda/staging.cuh"
#include "engine/runtime/gpu.h"

namespace kindb::cuda {

// What the jobs on one GPU share.
class CudaGpu final : public Gpu {
 public:
  CudaGpu(int number, size_t budget, std::string name) : memory(number, budget), name_(std::move(name)) {}
  static CudaGpu& of(Gpu& gpu) { return static_cast<CudaGpu&>(gpu); }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] size_t peak_bytes() const override { return memory.peak(); }

  // Frees so much of the memory for another job, by dropping resident blocks if need be.
  size_t clear(size_t bytes) {
    memory.make_current();
    const std::lock_guard turn(residence.turn);
    residence.make_room(memory.budget() - bytes);
    return bytes;
  }

  Memory memory;
  Residence residence{memory};
  Staging staging{memory};

 private:
  std::string name_;
};

}  // namespace kindb::cuda
