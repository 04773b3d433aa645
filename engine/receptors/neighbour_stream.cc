#include "engine/receptors/neighbour_stream.h"

namespace kindb {

NeighbourStream::NeighbourStream(const ReceptorSet& set, Runtime& runtime)
    : set_(set),
      runtime_(runtime.settings(), &runtime),
      job_{set, runtime_, stop_.get_token(), choose_gpu_for(set, runtime)} {
  const auto send = [this](std::span<const ItemPair> pairs, int) {
    found_.push({pairs.begin(), pairs.end()}, job_.stop);
  };
  search_ = std::jthread([this, send] { found_.fill([&] { job_.run(send); }); });
}

// An item's own rows come first, then those of each pair of items.
bool NeighbourStream::next_items(const Poll& poll) {
  while (next_own_item_ < set_.items()) {
    const uint32_t item = next_own_item_++;
    if (set_.rows(item).size() == 1 || !set_.rows_pair(item)) continue;
    items_ = {item, item, 0};
    return true;
  }
  while (in_batch_ == batch_.size()) {
    std::optional<std::vector<ItemPair>> next = found_.pop(poll);
    if (!next) return false;
    batch_ = std::move(*next);
    in_batch_ = 0;
  }
  items_ = batch_[in_batch_++];
  if (set_.two_sets() && set_.traits(items_.a).set_index != 0) std::swap(items_.a, items_.b);
  return true;
}

const NeighbourStream::Pair* NeighbourStream::next(const Poll& poll) {
  const auto first_partner = [&] { return items_.a == items_.b ? row_a_ + 1 : 0; };
  if (++row_b_ >= rows_b_.size()) {
    ++row_a_;
    row_b_ = first_partner();
  }
  if (row_a_ >= rows_a_.size() || row_b_ >= rows_b_.size()) {
    if (!next_items(poll)) return nullptr;
    rows_a_ = set_.rows(items_.a);
    rows_b_ = set_.rows(items_.b);
    row_a_ = 0;
    row_b_ = first_partner();
  }
  pair_ = {{items_.a, &rows_a_[row_a_]}, {items_.b, &rows_b_[row_b_]}, items_.distance};
  if (!set_.two_sets() && pair_.a.row->id > pair_.b.row->id) std::swap(pair_.a, pair_.b);
  return &pair_;
}

}  // namespace kindb
