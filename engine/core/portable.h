#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

// Marks the single definitions that scalar loops and CUDA kernels share.
#ifdef __CUDACC__
#define KINDB_HD __host__ __device__
#else
#define KINDB_HD
#endif

namespace kindb {

static_assert(std::endian::native == std::endian::little, "stored formats and packed bases are little-endian");

KINDB_HD constexpr size_t divide_up(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
KINDB_HD constexpr size_t round_up(size_t value, size_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace kindb
