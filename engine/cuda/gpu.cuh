#pragma once

#include <set>

#include "engine/cuda/residence.cuh"
#include "engine/runtime/gpu.h"

namespace kindb::cuda {

// What the jobs on one GPU share, including one budget of memory.
class CudaGpu final : public Gpu {
 public:
  CudaGpu(int number, size_t budget, std::string name) : memory(number, budget), name_(std::move(name)) {}
  static CudaGpu& of(Gpu& gpu) { return static_cast<CudaGpu&>(gpu); }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] size_t peak_bytes() const override { return memory.peak(); }

  // Part of the budget, which other jobs cannot take while this lives. Declare it before the arrays that it covers.
  struct Lease {
    size_t bytes;
    std::shared_ptr<void> held;
  };

  // Returns a lease of `wanted` bytes, or of what is left if that is less. Drops resident blocks to make the room.
  [[nodiscard]] Lease lease(size_t wanted) {
    memory.make_current();
    const std::lock_guard turn(residence.turn);
    const size_t bytes = std::min(wanted, unleased() - (searches_.empty() ? 0 : *searches_.rbegin()));
    leased_ += bytes;
    residence.make_room(unleased());
    return {bytes, {nullptr, [this, bytes](void*) { leased_ -= bytes; }}};
  }

  // Searches take turns, so they share one lease, as large as the largest needs. Hold the turn to call this, but not to
  // drop the result.
  [[nodiscard]] Lease lease_for_search(size_t bytes) {
    return {bytes, {nullptr, [this, entry = searches_.insert(bytes)](void*) {
                      const std::lock_guard turn(residence.turn);
                      searches_.erase(entry);
                    }}};
  }

  // What searches and their resident blocks may use.
  [[nodiscard]] size_t unleased() const { return memory.budget() - leased_; }

  Memory memory;
  Staging staging{memory};
  Residence residence{memory, staging};

 private:
  std::string name_;
  std::atomic<size_t> leased_ = 0;
  std::multiset<size_t> searches_;
};

}  // namespace kindb::cuda
