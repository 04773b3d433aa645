// Pairs of receptors in order of their ids, which a search does not find them in.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/range.h"
#include "engine/receptors/neighbour_stream.h"
#include "engine/runtime/spill.h"

namespace kindb {

// Takes pairs in any order, and then gives them back by the id of `a`, and then of `b`. They are dealt into ranges of
// a's ids as they come, and a few ranges at a time are sorted on all threads. A pair takes 20 bytes, of `memory` at
// first and then of temporary files. Borrows the set and the runtime. For one thread.
class OrderedPairs {
 public:
  using Pair = NeighbourStream::Pair;

  OrderedPairs(const ReceptorSet& set, Runtime& runtime, size_t memory)
      : set_(set), runtime_(runtime), memory_(memory) {}

  // Not after next(). Both throw std::system_error if a temporary file is needed and cannot be had.
  void add(const Pair& pair);
  // Null after the last. Valid until the next call.
  const Pair* next();

 private:
  struct Kept {
    uint32_t a_item, a_row, b_item, b_row;
    int distance;
  };
  struct IdRange {
    void for_each(const auto& visit) const {
      for (const SpillArray<Kept>& block : blocks) {
        for (const Kept& pair : block.first(block.size() - (&block == &blocks.back() ? room.size() : 0))) visit(pair);
      }
    }

    std::vector<SpillArray<Kept>> blocks;
    std::span<Kept> room;  // at the end of the last block
    size_t pairs = 0;
  };
  struct Key {
    int64_t a_id, b_id;
    const Kept* pair;
  };

  static constexpr size_t kPairsFetchedTogether = 64;
  // A few pairs, as of one row in a join, are not worth more than one range.
  static constexpr size_t kPairsDealtTogether = 4096;

  void cut_into_ranges();
  void deal_waiting();
  void sort_next_ranges();
  void sort_range(const IdRange& range, std::span<Key> keys) const;
  void fetch_coming_pairs() const;

  const ReceptorSet& set_;
  Runtime& runtime_;
  SpillMemory memory_;
  std::vector<Kept> waiting_;
  std::vector<int64_t> first_ids_{INT64_MIN};  // of each range; a power of two of them
  std::vector<IdRange> ranges_ = std::vector<IdRange>(1);
  Range sorted_{};  // the ranges whose keys are being given
  SpillArray<Key> keys_;
  std::span<Key> keys_left_;
  Pair pair_{};
};

}  // namespace kindb
