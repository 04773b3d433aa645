#include <algorithm>
#include <chrono>

#include "bench/filter_kernels.h"
#include "engine/cuda/filter_kernels.cuh"

namespace kindb::bench {
namespace {

__global__ void write_random_bases(char* letters, size_t size, uint64_t seed) {
  const size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at < size) letters[at] = "ACGT"[scalar::mix<HashKind::kSplitmix>((seed + at) * 0x9E3779B97F4A7C15) >> 62];
}

__global__ void count_hits(const uint8_t* marks, size_t size, unsigned long long* hits) {
  const size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int in_block = __syncthreads_count(at < size && (marks[at] & kIsHit) != 0);
  if (threadIdx.x == 0) atomicAdd(hits, in_block);
}

}  // namespace

KernelRun time_filter_kernels(const FilterParams& params, size_t letters, size_t blocks) {
  using namespace cuda;
  Memory memory(0, SIZE_MAX);
  const Stream stream(memory);
  Array<FilterBlock> bits(stream, blocks);
  const Array<char> bases(stream, letters);
  const Array<uint8_t> marks(stream, letters);
  const FilterView view{params, bits.data(), blocks, 0};
  const auto median = [&](auto prepare, auto launch) {
    std::array<double, 5> times{};
    for (double& time : times) {
      prepare();
      stream.wait();
      const auto start = std::chrono::steady_clock::now();
      launch();
      stream.wait();
      time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(times);
    return times[2];
  };
  const auto write_bases = [&](uint64_t seed) {
    write_random_bases<<<divide_up(letters, 256), 256, 0, stream>>>(bases.data(), letters, seed);
  };
  const auto query = [&](double& seconds, uint64_t& hits) {
    seconds = median([] {}, [&] { mark_on_device(view, bases.data(), letters, marks.data(), stream); });
    Array<unsigned long long> counted(stream, 1);
    counted.fill_bytes(0);
    count_hits<<<divide_up(letters, 1024), 1024, 0, stream>>>(marks.data(), letters, counted.data());
    hits = counted.first();
  };
  KernelRun run{};
  write_bases(0);
  run.inserting =
      median([&] { bits.fill_bytes(0); }, [&] { insert_kmers(stream, view, nullptr, bases.data(), letters); });
  query(run.finding, run.own_hits);
  write_bases(uint64_t{1} << 40);
  query(run.missing, run.other_hits);
  return run;
}

}  // namespace kindb::bench
