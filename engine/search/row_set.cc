#include "engine/search/row_set.h"

#include <algorithm>

namespace kindb {

std::shared_ptr<const RowSet> RowSet::whole(const SketchParams& params, Blocks blocks) {
  std::vector<Location> rows;
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    for (uint32_t slot = 0; slot < blocks[block]->rows; ++slot) rows.push_back({block, slot});
  }
  return std::make_shared<RowSet>(params, std::move(blocks), std::move(rows));
}

std::shared_ptr<const RowSet> RowSet::copy_of(const SketchParams& params, std::span<const Sketch> sketches) {
  Blocks blocks;
  while (!sketches.empty()) {
    const uint32_t rows = std::min<size_t>(sketches.size(), kMaxBlockRows);
    auto scores = std::make_shared<MemoryRecords>(params.buckets * sizeof(Score), rows);
    for (const Sketch& sketch : sketches.first(rows)) {
      require_same(sketch.params, "one sketch", params, "the set");
      scores->append(std::as_bytes(std::span(sketch.scores)));
    }
    blocks.push_back(std::make_shared<SketchBlock>(SketchBlock{rows, params.buckets, std::move(scores), nullptr}));
    sketches = sketches.subspan(rows);
  }
  return whole(params, std::move(blocks));
}

std::shared_ptr<const RowSet> RowSet::subset(std::span<const uint32_t> ordinals) const {
  std::vector<Location> rows(ordinals.size());
  std::ranges::transform(ordinals, rows.begin(), [&](uint32_t ordinal) { return rows_[ordinal]; });
  return std::make_shared<RowSet>(params_, blocks_, std::move(rows));
}

const RowSet::Inverse& RowSet::inverse() const {
  std::call_once(inverted_, [&] {
    Inverse inverse;
    for (const auto& block : blocks_) inverse.ordinals.emplace_back(block->rows, kAbsent);
    inverse.rows.resize(blocks_.size());
    for (uint32_t ordinal = 0; ordinal < size(); ++ordinal) {
      inverse.ordinals[rows_[ordinal].block][rows_[ordinal].slot] = ordinal;
    }
    for (size_t block = 0; block < blocks_.size(); ++block) {
      inverse.rows[block] = blocks_[block]->rows - std::ranges::count(inverse.ordinals[block], kAbsent);
    }
    inverse_ = std::move(inverse);
  });
  return inverse_;
}

}  // namespace kindb
