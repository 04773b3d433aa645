// Scores are stored a bit at a time, 32 buckets to a word, and compared from the lowest bit up.
#include <cuda_pipeline.h>

#include <algorithm>
#include <chrono>

#include "bench/bit_plane.h"
#include "engine/cuda/device.cuh"

namespace kindb::bench {
namespace {

constexpr int kBuckets = 2048, kQuads = kBuckets / 8, kSide = 64;

// planes[quad][row]: four quads hold the 16 bits of 32 buckets.
__global__ void to_planes(const Score* scores, size_t rows, uint4* planes) {
  const size_t row = blockIdx.x * blockDim.x + threadIdx.x, group = blockIdx.y;
  uint32_t bits[16] = {};
  for (int bucket = 0; bucket < 32; ++bucket) {
    for (int bit = 0; bit < 16; ++bit)
      bits[bit] |= (scores[row * kBuckets + group * 32 + bucket] >> bit & 1U) << bucket;
  }
  for (int i = 0; i < 4; ++i)
    planes[(group * 4 + i) * rows + row] = {bits[4 * i], bits[4 * i + 1], bits[4 * i + 2], bits[4 * i + 3]};
}

// Whether a < b, given this bit of each and the answer from the bits below.
__device__ uint32_t less(uint32_t a, uint32_t b, uint32_t so_far) {
  asm("lop3.b32 %0, %1, %2, %0, 0x8e;" : "+r"(so_far) : "r"(a), "r"(b));
  return so_far;
}

// A block compares 64 queries with 64 references, a thread 4 with 4.
__global__ void __launch_bounds__(256, 2) compare(const uint4* planes, size_t rows, uint32_t* out) {
  __shared__ uint4 stages[2][2][8][kSide];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  const auto load = [&](int step) {
    for (int i = threadIdx.x; i < 2 * 8 * kSide; i += 256) {
      const int side = i / (8 * kSide), quad = i / kSide % 8, row = i % kSide;
      const size_t first = (side == 0 ? blockIdx.x : blockIdx.y) * kSide;
      __pipeline_memcpy_async(&stages[step & 1][side][quad][row], planes + (step * 8 + quad) * rows + first + row, 16);
    }
    __pipeline_commit();
  };
  uint32_t counts[4][4] = {};
  load(0);
  for (int step = 0; step < kQuads / 8; ++step) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (step + 1 < kQuads / 8) load(step + 1);
#pragma unroll 1
    for (int group = 0; group < 2; ++group) {
      uint32_t lower[4][4] = {}, higher[4][4] = {};
#pragma unroll
      for (int quad = group * 4; quad < group * 4 + 4; ++quad) {
        uint4 queries[4], refs[4];
        for (int i = 0; i < 4; ++i)
          queries[i] = stages[step & 1][0][quad][y + 16 * i], refs[i] = stages[step & 1][1][quad][x + 16 * i];
        for (int i = 0; i < 16; ++i) {
          for (int bit = 0; bit < 4; ++bit) {
            const uint32_t a = (&queries[i / 4].x)[bit], b = (&refs[i % 4].x)[bit];
            lower[i / 4][i % 4] = less(a, b, lower[i / 4][i % 4]);
            higher[i / 4][i % 4] = less(b, a, higher[i / 4][i % 4]);
          }
        }
      }
      for (int i = 0; i < 16; ++i)
        counts[i / 4][i % 4] += __popc(lower[i / 4][i % 4]) + __popc(higher[i / 4][i % 4]) * 65536;
    }
  }
  for (int i = 0; i < 16; ++i)
    out[(blockIdx.x * kSide + y + 16 * (i / 4)) * rows + blockIdx.y * kSide + x + 16 * (i % 4)] = counts[i / 4][i % 4];
}

}  // namespace

BitPlaneResult run_bit_plane(const RowSet& set) {
  const size_t rows = set.size() / kSide * kSide, queries = std::min<size_t>(rows, 4096);
  cuda::Memory memory(0, 0);
  const cuda::Stream stream(memory);
  cuda::Array<Score> scores(stream, rows * kBuckets);
  for (size_t row = 0; row < rows; ++row) scores.upload({set.row(row), kBuckets}, row * kBuckets);
  const cuda::Array<uint4> planes(stream, rows * kQuads);
  const cuda::Array<uint32_t> counts(stream, queries * rows);
  to_planes<<<dim3(rows / kSide, kBuckets / 32), kSide, 0, stream>>>(scores.data(), rows, planes.data());
  double fastest = 1e9;
  for (int run = 0; run < 5; ++run) {
    stream.wait();
    const auto started = std::chrono::steady_clock::now();
    compare<<<dim3(queries / kSide, rows / kSide), 256, 0, stream>>>(planes.data(), rows, counts.data());
    cuda::check_launch("comparing bit planes");
    stream.wait();
    fastest = std::min(fastest, std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
  }
  std::vector<uint32_t> first(rows);
  counts.download(first);
  BitPlaneResult result{static_cast<double>(queries * rows) / fastest, {}};
  for (const uint32_t both : first) result.first_query.push_back(make_counts(kBuckets, both & 0xFFFF, both >> 16, 0));
  return result;
}

}  // namespace kindb::bench
