#include "engine/receptors/neighbour_stream.h"

namespace kindb {

NeighbourStream::NeighbourStream(const ReceptorSet& set, Runtime& runtime)
    : set_(set), runtime_(runtime.settings()), job_{set, runtime_, stop_.get_token(), choose_gpu_for(set, runtime)} {
  search_ = runtime_.submit([this] {
    constexpr size_t kMostWaiting = 16;
    const std::shared_ptr<void> announce_end(nullptr, [this](void*) {
      const std::lock_guard lock(mutex_);
      search_ended_ = true;
      changed_.notify_all();
    });
    job_.run([this](std::span<const ItemPair> pairs, int) {
      std::vector<ItemPair> copy(pairs.begin(), pairs.end());
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return waiting_.size() < kMostWaiting || stop_.stop_requested(); });
      throw_if_stopped(stop_.get_token());
      waiting_.push_back(std::move(copy));
      changed_.notify_all();
    });
  });
}

NeighbourStream::~NeighbourStream() {
  {
    const std::lock_guard lock(mutex_);
    stop_.request_stop();
  }
  changed_.notify_all();
  if (search_.valid()) search_.wait();
}

bool NeighbourStream::next_batch(const Poll& poll) {
  for (;;) {
    if (poll) poll();
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return !waiting_.empty() || search_ended_; }))
      continue;
    if (waiting_.empty()) break;
    batch_ = std::move(waiting_.front());
    waiting_.pop_front();
    in_batch_ = 0;
    changed_.notify_all();
    return true;
  }
  if (search_.valid()) search_.get();
  return false;
}

// An item's own rows come first, then those of each pair of items.
bool NeighbourStream::next_items(const Poll& poll) {
  while (next_own_item_ < set_.items()) {
    const uint32_t item = next_own_item_++;
    if (set_.rows(item).size() == 1 || !set_.rows_pair(item)) continue;
    items_ = {item, item, 0};
    return true;
  }
  if (in_batch_ == batch_.size() && !next_batch(poll)) return false;
  items_ = batch_[in_batch_++];
  if (set_.two_sides() && set_.traits(items_.a).side != 0) std::swap(items_.a, items_.b);
  return true;
}

const NeighbourStream::Pair* NeighbourStream::next(const Poll& poll) {
  const auto first_partner = [&] { return items_.a == items_.b ? row_a_ + 1 : 0; };
  if (++row_b_ >= rows_b_.size()) ++row_a_, row_b_ = first_partner();
  if (row_a_ >= rows_a_.size() || row_b_ >= rows_b_.size()) {
    if (!next_items(poll)) return nullptr;
    rows_a_ = set_.rows(items_.a), rows_b_ = set_.rows(items_.b);
    row_a_ = 0, row_b_ = first_partner();
  }
  pair_ = {{items_.a, &rows_a_[row_a_]}, {items_.b, &rows_b_[row_b_]}, items_.distance};
  if (!set_.two_sides() && pair_.a.row->id > pair_.b.row->id) std::swap(pair_.a, pair_.b);
  return &pair_;
}

}  // namespace kindb
