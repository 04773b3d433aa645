#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "engine/cuda/index.cuh"
#include "engine/runtime/runtime.h"

namespace kindb::cuda {

// A GPU's copies of blocks, kept between searches, and the stream that searches run on. One tile uses it at a time,
// under `turn`.
class Residence {
 public:
  struct Copy {
    std::weak_ptr<const SketchBlock> of;
    Array<Score> scores;
    std::optional<DeviceIndex> index;
  };

  explicit Residence(Memory& memory) : stream(memory) {}

  // Drops the least recently used copies that no tile holds, until the rest and `coming` bytes fit in `allowed`.
  void make_room(size_t allowed, size_t coming = 0);

  // The copy of a block, made now if there is none, with copies kept within `allowed` bytes.
  std::shared_ptr<const Copy> copy_of(const std::shared_ptr<const SketchBlock>& block, bool with_index, size_t allowed,
                                      Runtime& runtime, const std::stop_token& stop);
  [[nodiscard]] bool holds(const std::shared_ptr<const SketchBlock>& block) const;

  // Gathers rows into `to`. The cores verify and copy the next rows while the last cross the bus.
  void upload_rows(Array<Score>& to, int buckets, const std::function<const Score*(size_t)>& row, Runtime& runtime,
                   const std::stop_token& stop);

  std::mutex turn;
  Stream stream;

 private:
  struct Staging {
    Pinned memory;
    Event uploaded = make_event();
  };

  std::list<std::shared_ptr<Copy>> copies_;  // most recently used first
  std::array<Staging, 2> staging_;
  size_t staging_bytes_ = 0;  // of each, as the first search chose
  size_t uploads_ = 0;
};

}  // namespace kindb::cuda
