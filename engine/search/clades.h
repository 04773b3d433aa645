// Dividing a large family into clades, for a search. How well they are chosen affects only its speed.
#pragma once

#include <list>
#include <utility>

#include "engine/core/large_array.h"
#include "engine/runtime/runtime.h"
#include "engine/search/clade_view.h"
#include "engine/search/request.h"

namespace kindb {

// Given a sketch's comparison with a consensus, in how many more buckets it lies above that than below.
[[nodiscard]] inline int skew_of(Counts with_consensus) { return with_consensus.higher - with_consensus.lower; }

// Owns what a CladeView shows. Immutable, so threads may share it.
class Clades {
 public:
  // `refs` are at least one of the request's references, ascending.
  Clades(Runtime& runtime, const SearchRequest& request, std::span<const uint32_t> refs, const std::stop_token& stop);

  // The most references whose clades fit in `bytes`, if the caller needs `extra` more for each.
  static size_t most_rows(size_t bytes, int buckets, size_t extra = 0);

  [[nodiscard]] size_t bytes() const;
  [[nodiscard]] CladeView view() const;
  [[nodiscard]] std::span<const uint32_t> columns() const { return columns_; }
  // The ordinal of each row of the leaves. Copies of one sketch that are too late to be in any top k are left out.
  [[nodiscard]] std::span<const uint32_t> ordinals() const { return ordinals_; }
  [[nodiscard]] const Score* row(uint32_t number) const { return rows_[number]; }
  // The leaf that holds a reference or its copies, if it is one of these.
  [[nodiscard]] std::optional<uint32_t> leaf_of(uint32_t ordinal) const;
  [[nodiscard]] std::span<const uint32_t> refs() const { return refs_; }

  // These two are only for a request that does not want the nearest. A row's skew is against its leaf's consensus.
  [[nodiscard]] int skew(uint32_t row) const { return skews_[row]; }
  // The most by which a row of the leaf differs from this skew.
  [[nodiscard]] int furthest_skew(uint32_t leaf, int skew) const;

 private:
  using ScoreClasses = std::vector<uint64_t>;  // a bit for each class that a leaf has

  void add_clade(Range members, size_t columns, size_t& words);
  [[nodiscard]] ScoreClasses fill_leaf(uint32_t number);
  void find_skews(uint32_t leaf);
  void fill_root(Runtime& runtime, uint32_t number, std::span<const ScoreClasses> of_leaves);
  void flip(const Clade& clade, size_t column, uint32_t member);
  void set_distance(const Clade& clade, uint32_t member, unsigned distance);

  int buckets_;
  uint32_t score_classes_ = 0;
  uint32_t leaves_ = 0;
  std::vector<uint32_t> refs_;
  std::vector<uint32_t> ref_leaves_;
  std::vector<uint32_t> ordinals_;
  std::vector<const Score*> rows_;
  std::vector<int16_t> skews_;
  std::vector<std::pair<int, int>> extreme_skews_;  // by leaf
  std::vector<Clade> clades_;
  std::vector<Score> consensuses_;
  LargeArray<uint32_t> columns_;
};

// Keeps the clades that one tile of a search made for its later tiles, within a quarter of `memory`. Thread-safe.
class CladeCache {
 public:
  [[nodiscard]] bool holds(std::span<const uint32_t> refs);
  // Makes them if they are not held. Every call must give the same request.
  [[nodiscard]] std::shared_ptr<const Clades> clades_of(Runtime& runtime, const SearchRequest& request,
                                                        std::span<const uint32_t> refs, const std::stop_token& stop);

 private:
  [[nodiscard]] std::shared_ptr<const Clades> find(std::span<const uint32_t> refs) const;

  std::mutex mutex_;
  std::list<std::shared_ptr<const Clades>> entries_;  // oldest first
  size_t bytes_ = 0;
};

}  // namespace kindb
