// A round selects the variants of some buckets, sorts them, and drops those that are alone. A scan then numbers the
// pairs within groups, which are compared in chunks.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <map>

#include "engine/cuda/gpu.cuh"
#include "engine/cuda/variant_pairs.cuh"
#include "engine/receptors/neighbours.h"

namespace kindb::cuda {
namespace {

constexpr int kGroupBits = VariantKeys::kGroupBits;
constexpr uint64_t kNoEntry = UINT64_MAX;
constexpr uint32_t kVariantsAtOnce = 1 << 30;

// Some of the variants of the items that are so much shorter than the longest, numbered by item and then by way.
struct Variants {
  VariantKeys keys;
  LengthView length;
  int shorter;
  const Deletions* ways;
  uint32_t way_count;
  uint32_t first_item;
  uint32_t size;

  [[nodiscard]] __device__ uint32_t item(uint32_t number) const { return first_item + number / way_count; }
  // kNoEntry for an item that pairs with nothing.
  [[nodiscard]] __device__ uint64_t key(uint32_t number) const {
    const Traits traits = length.planes[item(number)].traits;
    return traits.unresolved ? kNoEntry : keys.without(length.cdr3(item(number)), traits, ways[number % way_count]);
  }
};

__global__ void count_by_bucket(Variants variants, unsigned long long* counts) {
  const uint32_t number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= variants.size) return;
  if (const uint64_t key = variants.key(number); key != kNoEntry) atomicAdd(&counts[key >> kGroupBits], 1);
}

struct EntryInRound {
  Variants variants;
  RoundView round;
  uint64_t end_key;

  __device__ uint64_t operator()(uint32_t number) const {
    const uint64_t key = variants.key(number);
    return key >= round.first_key && key < end_key ? round.entry(key, variants.shorter, variants.item(number))
                                                   : kNoEntry;
  }
};

// An item can have one variant several times, and those entries are then neighbours.
struct SharedEntry {
  const uint64_t* sorted;
  uint32_t size;
  int key_shift;

  __device__ uint64_t operator()(uint32_t at) const {
    const uint64_t entry = sorted[at], before = at != 0 ? sorted[at - 1] : ~entry,
                   after = at + 1 != size ? sorted[at + 1] : ~entry;
    return entry != before && ((entry ^ before) >> key_shift == 0 || (entry ^ after) >> key_shift == 0) ? entry
                                                                                                        : kNoEntry;
  }
};

struct IsEntry {
  __device__ bool operator()(uint64_t entry) const { return entry != kNoEntry; }
};

__global__ void count_partners(RoundView round, const uint64_t* entries, uint32_t size, uint64_t* partners) {
  const uint32_t at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= size) return;
  const auto in_group = [&](uint32_t other) {
    return other < size && (entries[other] ^ entries[at]) >> round.key_shift() == 0;
  };
  uint32_t last = at, step = 1;
  if (round.shorter_of(entries[at]) == 0) {
    for (; in_group(last + step); step *= 2) last += step;
    while ((step /= 2) != 0) last += in_group(last + step) ? step : 0;
  }
  partners[at] = last - at;
}

std::vector<Deletions> ways_to_delete(int count, uint32_t letters) {
  std::vector<Deletions> ways{{UINT32_MAX, UINT32_MAX, UINT32_MAX}};
  for (int nth = 0; nth < count; ++nth) {
    for (Deletions way : std::exchange(ways, {})) {
      for (way[nth] = nth == 0 ? 0 : way[nth - 1] + 1; way[nth] < letters; ++way[nth]) ways.push_back(way);
    }
  }
  return ways;
}

class DeviceNeighbours final : public GpuNeighbours {
 public:
  DeviceNeighbours(CudaGpu& gpu, Runtime& runtime, const ReceptorSet& set)
      : staging_(gpu.memory),
        runtime_(runtime),
        set_(set),
        lease_(gpu.lease(gpu.memory.budget() / 2)),
        stream_(gpu.memory),
        words_(stream_, std::span(&VariantPass::random_words(), 1)),
        count_(stream_, 1) {}

  Outcome find(VariantRange range, const std::stop_token& stop, const PairSink& take) override {
    stream_.memory().make_current();
    const VariantPass pass(set_, range.longest);
    const auto buckets = static_cast<uint32_t>(pass.buckets());
    size_t held = words_.bytes() + buckets * sizeof(uint64_t) + kScratchBytes;
    uint32_t most_items = 0;
    for (int shorter = 0; shorter <= pass.most_shorter; ++shorter) {
      const ReceptorSet::Length& length = pass.length(shorter);
      held += length.items * (length.stride() + sizeof(Planes)) + pass.variants_of_one(shorter) * sizeof(Deletions);
      most_items = std::max(most_items, length.items);
    }
    if (held > lease_.bytes / 4 * 3) return {.left = {range}};

    Pass job{
        {.keys = pass.keys, .two_sets = set_.two_sets(), .item_bits = static_cast<int>(std::bit_width(most_items))},
        {},
        {},
        stop,
        take};
    job.round.keys.words = words_.data();
    load(pass, job);
    // Four fifths for two copies of the entries and the sort's own use, and the rest for pairs.
    job.most_pairs = std::min<size_t>((lease_.bytes - held) / 5 / sizeof(ItemPair), 1 << 24);
    const size_t room = std::min<size_t>((lease_.bytes - held) / 5 * 4 / 18, 1 << 27);
    const size_t most_buckets = size_t{1} << (64 - kGroupBits - job.round.key_shift());
    const std::vector<unsigned long long> counts = histogram(job, buckets);
    Outcome outcome;
    for (uint32_t first = range.first_bucket(buckets), end = 0; first < range.end_bucket(buckets); first = end) {
      size_t size = counts[first];
      for (end = first + 1;
           end < range.end_bucket(buckets) && end - first < most_buckets && size + counts[end] <= room;)
        size += counts[end++];
      if (size > room) {
        outcome.left.push_back({range.longest, first, buckets});
      } else if (size > 1) {
        outcome.compared += run_round(job, {first, end}, size);
      }
    }
    return outcome;
  }

 private:
  static constexpr size_t kScratchBytes = 64 << 10;

  struct Copy {
    Array<char> bytes;
    Array<Planes> planes;
  };
  struct Pass {
    RoundView round;
    std::vector<Array<Deletions>> ways;
    std::vector<Variants> variants;
    const std::stop_token& stop;
    const PairSink& take;
    size_t most_pairs;
  };

  // The next pass usually needs most of the same lengths, so they are kept.
  void load(const VariantPass& pass, Pass& job) {
    std::erase_if(copies_, [&](const auto& copy) { return pass.longest - copy.first > size_t(pass.most_shorter); });
    for (int shorter = 0; shorter <= pass.most_shorter; ++shorter) {
      const ReceptorSet::Length& length = pass.length(shorter);
      const auto [place, is_new] = copies_.try_emplace(pass.longest - shorter);
      Copy& copy = place->second;
      if (is_new) {
        copy = {{stream_, std::span(length.bytes.data(), length.items * length.stride())}, {stream_, length.items}};
      }
      const LengthView view{copy.bytes.data(), copy.planes.data(), static_cast<uint32_t>(pass.longest - shorter),
                            length.first_item, length.items};
      if (is_new) make_planes(stream_, view, copy.planes.data());
      job.round.lengths[shorter] = view;
      const std::vector<Deletions> all_ways = ways_to_delete(pass.deletions - shorter, view.letters);
      const Deletions* ways = job.ways.emplace_back(stream_, all_ways).data();
      // Selecting takes scratch memory in proportion.
      const uint32_t way_count = all_ways.size(),
                     step = std::min<size_t>(kVariantsAtOnce, lease_.bytes) / way_count + 1;
      for (uint32_t first = 0; first < length.items; first += step) {
        job.variants.push_back(
            {job.round.keys, view, shorter, ways, way_count, first, std::min(step, length.items - first) * way_count});
      }
    }
  }

  std::vector<unsigned long long> histogram(const Pass& job, size_t buckets) {
    Array<unsigned long long> counted(stream_, buckets);
    counted.fill_bytes(0);
    for (const Variants& some : job.variants) {
      count_by_bucket<<<divide_up(some.size, 256), 256, 0, stream_>>>(some, counted.data());
      check_launch("counting variants");
    }
    std::vector<unsigned long long> counts(buckets);
    counted.download(counts);
    return counts;
  }

  // Those that make(0), make(1) and so on give, in order. Returns their number.
  template <class Make>
  uint32_t select_entries(Make make, uint32_t size, uint64_t* out) {
    run_cub(stream_, "selecting variants", [&](void* scratch, size_t& bytes) {
      return cub::DeviceSelect::If(scratch, bytes,
                                   thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0), make), out,
                                   count_.data(), size, IsEntry(), stream_);
    });
    return count_.first();
  }

  // Entries are made in order of item, and the sort is stable, so it needs only their keys.
  uint64_t run_round(Pass& job, Range buckets, uint32_t size) {
    RoundView& round = job.round;
    round.first_key = uint64_t{buckets.begin} << kGroupBits;
    const Array<uint64_t> first_copy(stream_, size), second_copy(stream_, size);
    cub::DoubleBuffer<uint64_t> entries(first_copy.data(), second_copy.data());
    uint32_t made = 0;
    for (const Variants& some : job.variants) {
      throw_if_stopped(job.stop);
      made += select_entries(EntryInRound{some, round, uint64_t{buckets.end} << kGroupBits}, some.size,
                             entries.Current() + made);
    }
    const int end_bit = round.key_shift() + kGroupBits + std::bit_width(buckets.size() - 1);
    run_cub(stream_, "sorting variants", [&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(scratch, bytes, entries, size, round.key_shift(), end_bit, stream_);
    });
    uint64_t *shared = entries.Alternate(), *ends = entries.Current();
    size = select_entries(SharedEntry{entries.Current(), size, round.key_shift()}, size, shared);
    if (size == 0) return 0;
    count_partners<<<divide_up(size, 256), 256, 0, stream_>>>(round, shared, size, ends);
    check_launch("counting candidates");
    run_cub(stream_, "numbering candidates", [&](void* scratch, size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(scratch, bytes, ends, ends, size, stream_);
    });
    uint64_t candidates = 0;
    check(cudaMemcpyAsync(&candidates, ends + size - 1, sizeof candidates, cudaMemcpyDeviceToHost, stream_),
          "downloading");
    stream_.wait();
    compare(job, {shared, ends, size}, candidates);
    return candidates;
  }

  // A chunk has no more candidates than there is room for pairs.
  void compare(const Pass& job, const Candidates& candidates, uint64_t total) {
    const Array<ItemPair> pairs(stream_, std::min<uint64_t>(job.most_pairs, total));
    for (uint64_t done = 0; done < total;) {
      count_.fill_bytes(0);
      uint32_t found = 0;
      while (done < total && found <= pairs.size() / 2) {
        throw_if_stopped(job.stop);
        const uint32_t chunk = std::min<uint64_t>(pairs.size() - found, total - done);
        compare_candidates(stream_, job.round, candidates, done, chunk, pairs.data(), count_.data());
        found = count_.first();
        done += chunk;
      }
      staging_.download<ItemPair>({pairs.data(), found}, runtime_,
                                  [&](std::span<const ItemPair> some, size_t, int worker) { job.take(some, worker); });
    }
  }

  Staging staging_;  // its own, since a sink may keep the buffers waiting for other jobs
  Runtime& runtime_;
  const ReceptorSet& set_;
  CudaGpu::Lease lease_;
  Stream stream_;
  Array<VariantKeys::Words> words_;
  Array<uint32_t> count_;
  std::map<size_t, Copy> copies_;  // by length
};

}  // namespace
}  // namespace kindb::cuda

namespace kindb {

std::unique_ptr<GpuNeighbours> make_gpu_neighbours(Gpu& gpu, Runtime& runtime, const ReceptorSet& set) {
  return std::make_unique<cuda::DeviceNeighbours>(cuda::CudaGpu::of(gpu), runtime, set);
}

}  // namespace kindb
