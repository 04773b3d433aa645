// The kernels that read rows as they are stored: the direct comparison, and the turn into columns.
#include "engine/cuda/rank_mask.cuh"

namespace kindb::cuda {
namespace {

constexpr int kSquare = 64;

// A block turns 64 rows by 64 buckets through shared memory, so that reads and writes both coalesce. Rows past the end
// are filled, since the rank pass reads whole blocks.
__global__ void __launch_bounds__(256)
    turn_rows(RowList rows, uint32_t pitch, Score* columns, uint32_t* empty_bits, uint32_t* empty_count) {
  __shared__ uint32_t square[kSquare][kSquare / 2 + 1];
  const uint32_t first_row = blockIdx.x * kSquare, first_bucket = blockIdx.y * kSquare;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int row = warp; row < kSquare; row += 8) {
    const bool real = first_row + row < rows.count;
    square[row][lane] = real ? reinterpret_cast<const uint32_t*>(rows.rows[first_row + row] + first_bucket)[lane] : ~0U;
  }
  __syncthreads();
  for (int bucket = warp; bucket < kSquare; bucket += 8) {
    const uint32_t two_rows =
        __byte_perm(square[2 * lane][bucket / 2], square[2 * lane + 1][bucket / 2], bucket % 2 == 0 ? 0x5410 : 0x7632);
    reinterpret_cast<uint32_t*>(columns + size_t{first_bucket + bucket} * pitch + first_row)[lane] = two_rows;
  }
  if (threadIdx.x < 2 * kSquare) {
    const int row = threadIdx.x % kSquare, half = threadIdx.x / kSquare;
    uint32_t bits = 0;
    for (int i = 0; i < 16; ++i) {
      const uint32_t two = square[row][half * 16 + i];
      bits |= (((two & 0xFFFF) == 0 ? 1U : 0U) | (two >> 16 == 0 ? 2U : 0U)) << 2 * i;
    }
    empty_bits[size_t{first_bucket / 32 + half} * pitch + first_row + row] = bits;
    if (bits != 0) atomicAdd(&empty_count[first_row + row], __popc(bits));
  }
}

// One warp a pair. Neighbouring warps share a reference, so it comes from device memory once.
__global__ void __launch_bounds__(256)
    compare_pairs(RowList queries, RowList refs, int buckets, bool both_ways, __grid_constant__ const Sink sink) {
  const size_t pair = size_t{blockIdx.x} * 8 + threadIdx.x / 32;
  if (pair >= size_t{queries.count} * refs.count) return;
  const uint32_t q = pair % queries.count, r = pair / queries.count;
  const uint32_t query = queries.ordinals[q], ref = refs.ordinals[r];
  if (both_ways ? ref >= query : sink.excluded_for(query).contains(ref)) return;
  const Counts counts = compare_by_warp(queries.rows[q], refs.rows[r], buckets);
  const int lane = threadIdx.x % 32;
  if (lane < (both_ways ? 2 : 1))
    sink.offer(lane == 0 ? query : ref, lane == 0 ? ref : query, lane == 0 ? counts : mirrored(counts));
}

}  // namespace

Columns::Columns(const Stream& stream, RowList from, int buckets)
    : rows(from),
      pitch(round_up(from.count, kBlockRefs)),
      scores(stream, size_t{pitch} * buckets),
      empty_bits(stream, size_t{pitch} * buckets / 32),
      empty_count(stream, pitch) {
  empty_count.fill_bytes(0);
  turn_rows<<<dim3(pitch / kSquare, buckets / kSquare), 256, 0, stream>>>(rows, pitch, scores.data(), empty_bits.data(),
                                                                          empty_count.data());
  check_launch("turning rows into columns");
}

void compare_directly(const Stream& stream, RowList queries, RowList refs, int buckets, bool both_ways,
                      const Sink& sink) {
  compare_pairs<<<divide_up(size_t{queries.count} * refs.count, 8), 256, 0, stream>>>(queries, refs, buckets, both_ways,
                                                                                      sink);
  check_launch("comparing sketches");
}

}  // namespace kindb::cuda
