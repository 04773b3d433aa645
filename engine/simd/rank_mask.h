// The rank-mask comparison on the CPU; docs/architecture.md explains the method.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/core/counts.h"
#include "engine/core/error.h"

namespace kindb::simd {

// Compares tiles of queries with one set of references. Not thread-safe; use one a thread.
class RankMask {
 public:
  static constexpr size_t kTile = 512;

  // `higher` is the rest of the buckets. `same` counts equal and both-empty buckets together.
  struct Match {
    uint16_t query;
    uint16_t lower;
    uint16_t same;
  };
  using Visitor = std::function<void(size_t ref, std::span<const Match> matches)>;
  struct Workspace;

  RankMask(int buckets, size_t most_refs);
  ~RankMask();

  // The memory that one of these takes is about fixed_bytes + most_refs * bytes_per_ref.
  static size_t fixed_bytes(int buckets);
  static size_t bytes_per_ref(int buckets);

  void set_refs(std::span<const Score* const> refs);

  // For each reference from `first_ref` on, visits the queries with at least `least_same` same buckets.
  void compare(std::span<const Score* const> queries, size_t first_ref, int least_same, const std::stop_token& stop,
               const Visitor& visit);

 private:
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace kindb::simd
