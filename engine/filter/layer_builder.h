#pragma once

#include <optional>

#include "engine/filter/layer.h"
#include "engine/filter/packed.h"

namespace kindb {

// Throws InputError, with the size needed, unless so many blocks fit in `memory` beside `other_bytes`.
void require_room(size_t blocks, size_t other_bytes, const Settings& settings);

// Puts some sequences into layers in memory. The bits depend on neither their order, the threads nor the device.
class LayerBuilder {
 public:
  // Borrows all of these.
  LayerBuilder(std::span<const PackedSequences> sequences, const FilterParams& params, Runtime& runtime,
               const std::stop_token& stop)
      : sequences_(sequences), params_(params), runtime_(runtime), stop_(stop) {}

  // A layer with room for `kmers` at `rate`, whose measured rate is within `most_rate`.
  [[nodiscard]] FilterLayer build(double kmers, double rate, double most_rate) const;
  // A copy of `layer` with the sequences, unless that would pass `most_rate`.
  [[nodiscard]] std::optional<FilterLayer> add_to(const FilterLayer& layer, double most_rate) const;

 private:
  class Blocks;
  [[nodiscard]] std::shared_ptr<Blocks> allocate(size_t main_blocks, size_t overflow_blocks) const;
  [[nodiscard]] size_t waiting_bytes() const;
  void insert_into(const std::shared_ptr<Blocks>& blocks) const;
  [[nodiscard]] double count_kmers_in(const std::vector<bool>& crowded) const;

  std::span<const PackedSequences> sequences_;
  const FilterParams& params_;
  Runtime& runtime_;
  const std::stop_token& stop_;
};

}  // namespace kindb
