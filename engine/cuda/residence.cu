#include <algorithm>
#include <cstring>

#include "engine/cuda/residence.cuh"
#include "engine/search/index.h"

namespace kindb::cuda {
namespace {

size_t bytes_of(const Residence::Copy& copy) {
  return copy.scores.bytes() +
         (copy.index ? copy.index->slots.bytes() + copy.index->ends.bytes() + copy.index->positions.bytes() : 0);
}

}  // namespace

void Residence::make_room(size_t allowed, size_t coming) {
  copies_.remove_if([](const auto& copy) { return copy->of.expired(); });
  size_t held = coming;
  for (const auto& copy : copies_) held += bytes_of(*copy);
  for (auto copy = copies_.end(); held > allowed && copy != copies_.begin();) {
    if ((--copy)->use_count() > 1) continue;
    held -= bytes_of(**copy);
    copy = copies_.erase(copy);
  }
}

bool Residence::holds(const std::shared_ptr<const SketchBlock>& block) const {
  return std::ranges::any_of(copies_, [&](const auto& copy) { return copy->of.lock() == block; });
}

std::shared_ptr<const Residence::Copy> Residence::copy_of(const std::shared_ptr<const SketchBlock>& block,
                                                          bool with_index, size_t allowed, Runtime& runtime,
                                                          const std::stop_token& stop) {
  const auto found = std::ranges::find_if(copies_, [&](const auto& copy) { return copy->of.lock() == block; });
  if (found != copies_.end()) {
    copies_.splice(copies_.begin(), copies_, found);
  } else {
    const size_t scores = size_t{block->rows} * block->buckets;
    make_room(allowed, scores * sizeof(Score));
    Array<Score> uploaded(stream, scores);
    upload_rows(uploaded, block->buckets, [&](size_t slot) { return block->row(slot); }, runtime, stop);
    copies_.push_front(std::make_shared<Copy>(Copy{block, std::move(uploaded), std::nullopt}));
  }
  const std::shared_ptr<Copy> copy = copies_.front();
  if (with_index && !copy->index) {
    make_room(allowed, DeviceIndex::bytes(block->rows, block->buckets) + DeviceIndex::scratch_bytes(block->rows));
    copy->index.emplace(stream, copy->scores.data(), block->index->slots(), block->buckets);
  }
  return copy;
}

void Residence::upload_rows(Array<Score>& to, int buckets, const std::function<const Score*(size_t)>& row,
                            Runtime& runtime, const std::stop_token& stop) {
  const auto copy_row = [&](size_t i, std::span<std::byte> out) { std::memcpy(out.data(), row(i), out.size()); };
  staging_.upload(to.data(), to.size() / buckets, buckets * sizeof(Score), copy_row, stream, runtime, stop);
}

}  // namespace kindb::cuda
