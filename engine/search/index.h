// A block's inverted index: for each bucket and score, the rows that have it. docs/format.md gives the layout.
//
// Rows are listed by position in an order that keeps each large family together. A query of that family then compares
// those rows whole and leaves their one range out of its lists, so that a large species costs no more than a scan.
#pragma once

#include <functional>

#include "engine/runtime/runtime.h"
#include "engine/search/criteria.h"
#include "engine/search/row_set.h"

namespace kindb {

// Dense keeps an offset for every score. Sparse keeps each row's score, sorted, under a coarse directory.
enum class IndexKind : uint8_t { kDense, kSparse };

[[nodiscard]] IndexKind smaller_index(uint32_t rows);

class BlockIndex {
 public:
  // `order` is one record and `lists` one a bucket, as IndexBuilder made them for a block of `rows` rows.
  BlockIndex(uint32_t rows, std::shared_ptr<const Records> order, std::shared_ptr<const Records> lists);

  [[nodiscard]] IndexKind kind() const { return kind_; }
  // The slot of the row at a position.
  [[nodiscard]] uint32_t slot(uint32_t position) const { return order_->read_array<uint16_t>(0, position, 1)[0]; }
  [[nodiscard]] std::span<const uint16_t> slots() const { return order_->read_array<uint16_t>(0, 0, rows_); }
  [[nodiscard]] std::vector<Range> families() const;

  // Adds one to counters[position], up to 255, for each filled bucket of `query` that the row there shares. Only the
  // buckets of `buckets` count, and positions in `skipped` are left alone.
  void count_matches(const Score* query, Range buckets, Range skipped, uint8_t* counters) const;

 private:
  template <IndexKind Kind>
  void count_matches_in(const Score* query, Range buckets, Range skipped, uint8_t* counters) const;

  uint32_t rows_;
  std::shared_ptr<const Records> order_;
  std::shared_ptr<const Records> lists_;
  IndexKind kind_;
};

// Builds an index a few buckets at a time, so that it can be stored without being held whole.
class IndexBuilder {
 public:
  // Borrows the rows, of which there are at most kMaxBlockRows.
  IndexBuilder(Runtime& runtime, std::span<const Score* const> rows, int buckets, IndexKind kind, const Poll& poll);

  [[nodiscard]] std::span<const std::byte> order() const { return std::as_bytes(std::span(order_)); }
  [[nodiscard]] size_t list_bytes() const;
  // Hands over every bucket's record, in order, on the calling thread.
  void write_lists(const std::function<void(std::span<const std::byte>)>& write) const;

 private:
  Runtime& runtime_;
  int buckets_;
  IndexKind kind_;
  const Poll& poll_;
  std::vector<uint16_t> order_;
  std::vector<const Score*> by_position_;
};

// `block` with an index in memory.
[[nodiscard]] std::shared_ptr<const SketchBlock> with_index(Runtime& runtime, SketchBlock block, IndexKind kind);

}  // namespace kindb
