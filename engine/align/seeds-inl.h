// Choosing a genome's seeds. Included once for each Highway target.
#if defined(KINDB_SEEDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINDB_SEEDS_INL_H
#undef KINDB_SEEDS_INL_H
#else
#define KINDB_SEEDS_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace kindb::align::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
constexpr size_t kMostLanes = 8;
using Lanes = hn::CappedTag<uint64_t, kMostLanes>;

// A test is the parity of two high and two low bits of the 15-mer. So a word tests all of its positions at once, and no
// hash is needed. Every genome starts with the same tests, so the sparser of two genomes' seeds are among the other's.
// Complementing flips both high bits, which leaves their parity as it is.
constexpr int kSeedTests[kMostSeedTests][4] = {{0, 7, 3, 12}, {2, 13, 5, 9},  {4, 10, 1, 14}, {1, 9, 6, 11},
                                               {5, 14, 0, 8}, {3, 8, 10, 13}, {6, 9, 2, 4},   {11, 12, 1, 7}};

inline size_t find_seeds(const PackedGenome& genome, Position first, int tests, Seeds& seeds) {
  constexpr int kLast = kSeedLength - 1;
  constexpr size_t kStrides = kSeedBatch / kSeedStride;
  HWY_ALIGN uint64_t high[kStrides];
  HWY_ALIGN uint64_t low[kStrides];
  HWY_ALIGN uint64_t forward[kStrides];
  HWY_ALIGN uint64_t either[kStrides];
  for (size_t stride = 0; stride < kStrides; ++stride) {
    const Position at = std::min(first + static_cast<Position>(stride) * kSeedStride, genome.size());
    high[stride] = genome.high().at(at);
    low[stride] = genome.low().at(at);
    forward[stride] = first_bases(std::clamp<Position>(genome.size() - kLast - at, 0, kSeedStride));
  }
  const Lanes d;
  for (size_t stride = 0; stride < kStrides; stride += hn::Lanes(d)) {
    const auto highs = hn::Load(d, high + stride);
    const auto lows = hn::Load(d, low + stride);
    const auto parity = [&](int a, int b, int c, int e) HWY_ATTR {
      return hn::ShiftRightSame(highs, a) ^ hn::ShiftRightSame(highs, b) ^ hn::ShiftRightSame(lows, c) ^
             hn::ShiftRightSame(lows, e);
    };
    auto on_forward = hn::Load(d, forward + stride);
    auto on_reverse = on_forward;
#pragma GCC unroll 8
    for (int test = 0; test < kMostSeedTests; ++test) {
      if (test == tests) break;
      const int* bits = kSeedTests[test];
      on_forward = on_forward & parity(bits[0], bits[1], bits[2], bits[3]);
      on_reverse = on_reverse & parity(kLast - bits[0], kLast - bits[1], kLast - bits[2], kLast - bits[3]);
    }
    hn::Store(on_forward, d, forward + stride);
    hn::Store(on_forward | on_reverse, d, either + stride);
  }

  // Few strides have over three seeds, so that many are written whether or not they exist, which saves a branch.
  constexpr int kUsualMost = 3;
  std::array<uint16_t, kSeedBatch + kUsualMost> places;
  size_t count = 0;
  for (size_t stride = 0; stride < kStrides; ++stride) {
    uint64_t bits = either[stride];
    uint16_t* place = &places[count];
    count += std::popcount(bits);
    do {
#pragma GCC unroll 3
      for (int written = 0; written < kUsualMost; ++written) {
        *place++ = static_cast<uint16_t>(64 * stride + std::countr_zero(bits));
        bits &= bits - 1;
      }
    } while (bits != 0);
  }
  for (size_t at = 0; at < count; ++at) {
    constexpr uint64_t kMask = first_bases(kSeedLength);
    const int stride = places[at] / 64;
    const int offset = places[at] % 64;
    const Position position = first + stride * kSeedStride + offset;
    const auto is_forward = static_cast<Position>(forward[stride] >> offset & 1);
    const Position start = genome.mirror(position, kSeedLength) * (1 - is_forward) + position * is_forward;
    const uint64_t bases = (genome.high().at(start) & kMask) << kSeedLength | (genome.low().at(start) & kMask);
    seeds[at] = {static_cast<uint32_t>(bases), start};
  }
  return count;
}

}  // namespace kindb::align::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
