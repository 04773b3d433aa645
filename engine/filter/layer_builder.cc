#include "engine/filter/layer_builder.h"

#include <fmt/format.h>

#include <mutex>
#include <numeric>
#include <unordered_set>

#include "engine/core/large_array.h"
#include "engine/filter/gpu.h"
#include "engine/filter/rates.h"
#include "engine/filter/simd.h"
#include "engine/runtime/costs.h"

namespace kindb {

void require_room(size_t blocks, size_t other_bytes, const Settings& settings) {
  constexpr size_t kMostBlocks = size_t{1} << 31;
  const size_t bytes = blocks * sizeof(FilterBlock);
  if (blocks <= kMostBlocks && bytes + other_bytes <= settings.memory) return;
  throw InputError(fmt::format("this filter needs {} MiB of memory to build, but {}, or allow a higher fpr",
                               divide_up(bytes + other_bytes, 1 << 20),
                               blocks > kMostBlocks
                                   ? "a filter takes at most 64 GiB at once; insert less in one transaction"
                                   : fmt::format("the `memory` setting is {} MiB; raise it", settings.memory >> 20)));
}

class LayerBuilder::Blocks final : public Records {
 public:
  Blocks(const FilterParams& params, size_t main_blocks, size_t overflow_blocks)
      : all(main_blocks + overflow_blocks), view{params, all.data(), main_blocks, overflow_blocks} {}

  [[nodiscard]] size_t record_size() const override { return kFilterPageBytes; }
  [[nodiscard]] const std::byte* locate(size_t record) const override {
    return reinterpret_cast<const std::byte*>(&all[record * kPageBlocks]);
  }
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t /*length*/) const override {
    return locate(record) + offset;
  }

  LargeArray<FilterBlock> all;
  FilterView view;
};

size_t LayerBuilder::waiting_bytes() const {
  return std::accumulate(sequences_.begin(), sequences_.end(), size_t{0},
                         [](size_t sum, PackedSequences some) { return sum + some.size(); });
}

std::shared_ptr<LayerBuilder::Blocks> LayerBuilder::allocate(size_t main_blocks, size_t overflow_blocks) const {
  require_room(main_blocks + overflow_blocks, waiting_bytes(), runtime_.settings());
  return std::make_shared<Blocks>(params_, main_blocks, overflow_blocks);
}

void LayerBuilder::insert_into(const std::shared_ptr<Blocks>& blocks) const {
  const FilterView& view = blocks->view;
  const std::array layer{FilterLayer({view.main_blocks, view.overflow_blocks}, blocks)};
  const double letters = static_cast<double>(waiting_bytes()) * (params_.alphabet == Alphabet::kDna ? 4 : 1);
  const FilterCosts estimate = filter_costs(letters, letters / costs::kLettersUnpacked / runtime_.settings().threads,
                                            layer, runtime_.settings());
  const auto gpu = load_if_it_pays(runtime_, estimate, params_, layer, stop_);
  const auto insert_on_gpu = [&] {
    static_assert(kLongestText <= GpuFilter::kMostLetters);
    for_each_text(runtime_, sequences_, params_.alphabet, stop_, [&](std::string_view text) { gpu->insert(text); });
    gpu->download(blocks->all.data(), stop_);
  };
  // Blocks that were downloaded before a failure do no harm, since the cores set the same bits.
  if (gpu && runtime_.try_on_gpu(insert_on_gpu)) return;
  for_each_text(runtime_, sequences_, params_.alphabet, stop_, [&](std::string_view text) {
    simd::for_each_stretch(text, params_, [&](const simd::KmerProbes& probes, size_t) {
      simd::insert_kmers(probes, blocks->all.data(), view.main_blocks, view.overflow_blocks);
    });
  });
}

// The distinct ones, from a sample by hash.
double LayerBuilder::count_kmers_in(const std::vector<bool>& crowded) const {
  constexpr uint32_t kOneIn = 256;
  std::mutex mutex;
  std::unordered_set<uint64_t> sample;
  for_each_text(runtime_, sequences_, params_.alphabet, stop_, [&](std::string_view text) {
    std::vector<uint64_t> found;
    simd::for_each_stretch(text, params_, [&](const simd::KmerProbes& probes, size_t) {
      for (size_t end = params_.k - 1; end < probes.size; ++end) {
        const uint32_t hash = probes.overflow_place(end), place = probes.at[end].place;
        if (hash < UINT32_MAX / kOneIn && probes.at[end].is_kmer() && crowded[block_at(place, crowded.size())])
          found.push_back(uint64_t{place} << 32 | hash);
      }
    });
    const std::lock_guard lock(mutex);
    sample.insert(found.begin(), found.end());
  });
  return static_cast<double>(sample.size()) * kOneIn;
}

// The copies of a repeat share minimizers, and fill those blocks whatever the filter's size. A full block passes every
// k-mer, so if there are too many the layer is built again, with the fullest sending their k-mers to an overflow.
FilterLayer LayerBuilder::build(double kmers, double rate, double most_rate) const {
  const size_t main_blocks = main_blocks_for(kmers, rate, params_);
  auto blocks = allocate(main_blocks, 0);
  insert_into(blocks);
  const RateSample plain(blocks->view);
  if (plain.summary.rate <= most_rate) return {plain.summary, blocks};

  int fewest_bits = 0;
  double kept_rate = 0, crowded_fraction = 1;
  for (; kept_rate + plain.rates[fewest_bits] <= 0.8 * rate; ++fewest_bits) {
    kept_rate += plain.rates[fewest_bits];
    crowded_fraction -= plain.fractions[fewest_bits];
  }
  std::vector<bool> crowded(main_blocks);
  for (size_t block = 0; block < main_blocks; ++block) {
    if (block % kPageBlocks == 0) throw_if_stopped(stop_);
    crowded[block] = bits_set(blocks->all[block]) >= fewest_bits;
  }
  // Real reads meet the minimizers of repeats more often than random ones do.
  const double overflow_rate = (rate - kept_rate) / std::max(crowded_fraction, 0.05);
  for (size_t overflow_blocks = overflow_blocks_for(count_kmers_in(crowded), overflow_rate, params_);;
       overflow_blocks *= 2) {
    blocks.reset();
    blocks = allocate(main_blocks, overflow_blocks);
    for (size_t block = 0; block < main_blocks; ++block) {
      if (crowded[block]) blocks->all[block] = kOverflowingBlock;
    }
    insert_into(blocks);
    if (const RateSample relieved(blocks->view); relieved.summary.rate <= most_rate) return {relieved.summary, blocks};
  }
}

std::optional<FilterLayer> LayerBuilder::add_to(const FilterLayer& layer, double most_rate) const {
  const auto blocks = allocate(layer.summary().main_blocks, layer.summary().overflow_blocks);
  runtime_.parallel_for(layer.summary().pages(), [&](size_t page, int) {
    throw_if_stopped(stop_);
    std::ranges::copy(layer.page(page), &blocks->all[page * kPageBlocks]);
  });
  insert_into(blocks);
  const RateSample fuller(blocks->view);
  if (fuller.summary.rate > most_rate) return std::nullopt;
  return FilterLayer(fuller.summary, blocks);
}

}  // namespace kindb
