// The sketches that a search reads.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "engine/core/records.h"
#include "engine/sketch/sketch.h"

namespace kindb {

class BlockIndex;

// Positions within a block fit 16 bits, which keeps its index small.
constexpr uint32_t kMaxBlockRows = 65535;

// Immutable sketches, a record of scores each. A GPU keeps its copy for as long as the block lives and there is room.
struct SketchBlock {
  uint32_t rows = 0;
  int buckets = 0;
  std::shared_ptr<const Records> scores;
  std::shared_ptr<const BlockIndex> index;  // optional

  [[nodiscard]] const Score* row(uint32_t slot) const { return scores->read_array<Score>(slot, 0, buckets).data(); }
};

// Rows chosen from blocks. A row's ordinal is its place in this set: results name rows by it, and ties go to the
// smaller. Thread-safe.
class RowSet {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  struct Location {
    uint32_t block;
    uint32_t slot;
  };
  using Blocks = std::vector<std::shared_ptr<const SketchBlock>>;

  RowSet(const SketchParams& params, Blocks blocks, std::vector<Location> rows)
      : params_(params), blocks_(std::move(blocks)), rows_(std::move(rows)) {}

  // Every row of `blocks`, in order.
  static std::shared_ptr<const RowSet> whole(const SketchParams& params, Blocks blocks);
  // Copies `sketches`, which must all have `params`.
  static std::shared_ptr<const RowSet> copy_of(const SketchParams& params, std::span<const Sketch> sketches);
  [[nodiscard]] std::shared_ptr<const RowSet> subset(std::span<const uint32_t> ordinals) const;

  [[nodiscard]] const SketchParams& params() const { return params_; }
  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] uint32_t size() const { return rows_.size(); }
  [[nodiscard]] Location location(uint32_t ordinal) const { return rows_[ordinal]; }
  [[nodiscard]] const Score* row(uint32_t ordinal) const {
    return blocks_[rows_[ordinal].block]->row(rows_[ordinal].slot);
  }

  // For each slot of a block, its ordinal or kAbsent.
  [[nodiscard]] std::span<const uint32_t> ordinals(size_t block) const { return inverse().ordinals[block]; }
  [[nodiscard]] uint32_t rows_in(size_t block) const { return inverse().rows[block]; }

 private:
  struct Inverse {
    std::vector<std::vector<uint32_t>> ordinals;
    std::vector<uint32_t> rows;
  };
  const Inverse& inverse() const;

  SketchParams params_;
  Blocks blocks_;
  std::vector<Location> rows_;
  mutable std::once_flag inverted_;
  mutable Inverse inverse_;
};

}  // namespace kindb
