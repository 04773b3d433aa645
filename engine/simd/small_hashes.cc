#include "engine/simd/small_hashes.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/simd/small_hashes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engine/simd/letters-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kindb::simd::HWY_NAMESPACE {

// A hash is one long chain of dependent steps. Taking each step for several vectors in turn keeps the units busy.
struct Abreast {
  static constexpr int kCount = 4;
  WordVector vectors[kCount];
};

template <class Step>
HWY_INLINE Abreast abreast(Step step) {
  return {{step(0), step(1), step(2), step(3)}};
}

HWY_INLINE Abreast operator^(Abreast a, Abreast b) {
  return abreast([&](int i) HWY_ATTR { return a.vectors[i] ^ b.vectors[i]; });
}
HWY_INLINE Abreast operator+(Abreast a, Abreast b) {
  return abreast([&](int i) HWY_ATTR { return a.vectors[i] + b.vectors[i]; });
}
template <int Bits>
HWY_INLINE Abreast shift_left(Abreast x) {
  return abreast([&](int i) HWY_ATTR { return hn::ShiftLeft<Bits>(x.vectors[i]); });
}
template <int Bits>
HWY_INLINE Abreast shift_right(Abreast x) {
  return abreast([&](int i) HWY_ATTR { return hn::ShiftRight<Bits>(x.vectors[i]); });
}
HWY_INLINE Abreast invert(Abreast x) {
  return abreast([&](int i) HWY_ATTR { return hn::Not(x.vectors[i]); });
}
// Only AVX-512 multiplies whole words. Elsewhere the two cross products of the halves come from one instruction.
template <bool UpperOnly>
HWY_INLINE Abreast times(Abreast x, uint64_t factor) {
  const Words d;
#if HWY_TARGET <= HWY_AVX3
  return abreast([&](int i) HWY_ATTR { return x.vectors[i] * hn::Set(d, factor); });
#else
  const auto halves = [](WordVector v) HWY_ATTR { return hn::BitCast(Halves(), v); };
  const auto straight = halves(hn::Set(d, factor)), swapped = halves(hn::Set(d, std::rotl(factor, 32)));
  const Abreast cross = abreast([&](int i) HWY_ATTR { return hn::BitCast(d, halves(x.vectors[i]) * swapped); });
  const Abreast low = abreast([&](int i) HWY_ATTR { return hn::MulEven(halves(x.vectors[i]), straight); });
  const Abreast upper_cross = abreast(
      [&](int i) HWY_ATTR { return UpperOnly ? cross.vectors[i] : cross.vectors[i] & hn::Set(d, ~uint64_t{0} << 32); });
  const Abreast lower_cross = shift_left<32>(cross);
  const Abreast partial = abreast([&](int i) HWY_ATTR {
    return hn::BitCast(d, halves(low.vectors[i]) + halves(upper_cross.vectors[i]));  // no carry between halves
  });
  return partial + lower_cross;
#endif
}

#define KINDB_LANEWISE HWY_INLINE
#include "engine/core/mix-inl.h"
#undef KINDB_LANEWISE

// A stretch of sequence, 32 bases a word with the first in the lowest bits, and a bit for each true base.
struct Packed {
  static constexpr size_t kWords = kMaxWindows / 32 + 4 * kWordLanes;
  std::array<uint64_t, kWords> codes{};
  std::array<uint32_t, kWords> is_base{};
  size_t letters = 0;

  void pack(std::string_view text) {
    const Bytes d;
    const hn::Repartition<uint16_t, Bytes> pairs;
    const hn::Rebind<uint8_t, Halves> quads;
    letters = text.size();
    for_each_vector(text, [&](size_t at, hn::Vec<Bytes> some) HWY_ATTR {
      hn::StoreMaskBits(d, are_bases<false>(some), reinterpret_cast<uint8_t*>(is_base.data()) + at / 8);
      const auto two = hn::ShiftRight<1>(hn::BitCast(pairs, some)) & hn::Set(pairs, 0x0303);
      const auto four = hn::BitCast(Halves(), (two | hn::ShiftRight<6>(two)) & hn::Set(pairs, 0x000F));
      const auto byte = (four | hn::ShiftRight<12>(four)) & hn::Set(Halves(), 0xFF);
      // Not TruncateTo: Highway 1.0.3 gets it wrong on Ice Lake and later.
      hn::StoreU(hn::DemoteTo(quads, hn::BitCast(hn::RebindToSigned<Halves>(), byte)), quads,
                 reinterpret_cast<uint8_t*>(codes.data()) + at / 4);
    });
  }

  // A bit for each of the 64 windows of this word and the next that holds only bases.
  [[nodiscard]] uint64_t whole_windows(size_t word, int k) const {
    if ((is_base[word] & is_base[word + 1] & is_base[word + 2]) == UINT32_MAX) return ~uint64_t{0};
    uint64_t first = is_base[word] | uint64_t{is_base[word + 1]} << 32;
    uint64_t second = is_base[word + 1] | uint64_t{is_base[word + 2]} << 32;
    for (int covered = 1; covered < k; covered *= 2) {
      first &= first >> std::min(covered, k - covered);
      second &= second >> std::min(covered, k - covered);
    }
    return (first & UINT32_MAX) | second << 32;
  }
};

// Each lane has the 32 windows that start in its word.
using Windows = uint64_t[32][kWordLanes];

HWY_INLINE void write_seeded_kmers(const uint64_t* codes, const SketchParams& params, Windows& kmers) {
  const Words d;
  const hn::RebindToSigned<Words> ordered;  // AVX2 compares only signed words
  const int k = params.k, unused_bits = 64 - 2 * k;
  const auto complement = hn::Set(d, 0xAAAAAAAAAAAAAAAA), kmer_mask = hn::Set(d, ~uint64_t{0} >> unused_bits);
  const auto seed = hn::Set(d, params.seed), unused = hn::Set(d, unused_bits);
  const auto first = hn::LoadU(d, codes), second = hn::LoadU(d, codes + 1);
  const auto first_reverse = first ^ complement, second_reverse = hn::ShiftLeft<1>(second ^ complement);
  const auto first_forward = reverse_bases(first), second_forward = hn::ShiftRight<1>(reverse_bases(second));
  // One 32-base view of each strand serves 33 - k neighbouring windows with a shift each.
  auto skipped = hn::Zero(d);
  for (int start = 0; start < 32; skipped = skipped + unused + hn::Set(d, 2)) {
    const auto rest = hn::Set(d, 63) - skipped;
    auto forward = (first_forward << skipped) | (second_forward >> rest);
    auto reverse = (first_reverse >> skipped) | (second_reverse << rest);
    for (const int end = std::min(32, start + 33 - k); start < end; ++start) {
      const auto canonical =
          hn::Max(hn::BitCast(ordered, forward >> unused), hn::BitCast(ordered, reverse & kmer_mask));
      hn::Store(hn::BitCast(d, canonical) ^ seed, d, kmers[start]);
      forward = hn::ShiftLeft<2>(forward);
      reverse = hn::ShiftRight<2>(reverse);
    }
  }
}

// Each half of a lane has a bit for each of 16 windows whose hash is too high. Returns one for each of the others.
HWY_INLINE WordVector small_of_halves(WordVector too_high) {
  return hn::AndNot(too_high | hn::ShiftRight<16>(too_high), hn::Set(Words(), UINT32_MAX));
}

// Returns a bit for each window whose hash may be within `ceiling`, judged by the upper 31 bits.
template <HashKind Kind>
HWY_INLINE WordVector may_be_small(const Windows& words, uint64_t ceiling) {
  const Words d;
  const hn::RebindToSigned<Halves> ordered;
  const auto flip = hn::Set(ordered, INT32_MIN),
             limit = hn::Set(ordered, static_cast<int32_t>(ceiling >> 32 | 1)) ^ flip;
  auto too_high = hn::Zero(ordered);
  // A lane's first 16 windows are tallied in its lower half and the rest in its upper, so one comparison serves two.
  for (int start = 14; start >= 0; start -= 2) {
    const Abreast hashes =
        mix<Kind, true>(abreast([&](int i) HWY_ATTR { return hn::Load(d, words[start + i / 2 + i % 2 * 16]); }));
    for (const int i : {2, 0}) {
      const auto both = hn::OddEven(hn::BitCast(ordered, hashes.vectors[i + 1]),
                                    hn::Shuffle2301(hn::BitCast(ordered, hashes.vectors[i])));
      too_high = too_high + too_high - hn::VecFromMask(ordered, (both ^ flip) > limit);
    }
  }
  return small_of_halves(hn::BitCast(d, too_high));
}

// Calls write(place, start) for each bit of `starts`, with places from `found`, and returns the place after them. Most
// words have a bit or two; calling kHashSlack times regardless spares a branch that cannot be predicted.
template <class Write>
HWY_INLINE size_t list_starts(uint64_t starts, size_t found, Write write) {
  const size_t end = found + std::popcount(starts);
  do {
    for (int i = 0; i < kHashSlack; ++i, starts &= starts - 1)
      write(found++, std::countr_zero(starts | uint64_t{1} << 63));
  } while (starts != 0);
  return end;
}

template <HashKind Kind>
size_t find_by_words(const Packed& packed, const SketchParams params, uint64_t ceiling, uint64_t* out,
                     uint16_t* offsets) {
  HWY_ALIGN Windows windows;
  HWY_ALIGN uint64_t small[kWordLanes];
  size_t found = 0;
  for (size_t word = 0; word * 32 + params.k <= packed.letters; word += kWordLanes) {
    write_seeded_kmers(&packed.codes[word], params, windows);
    hn::Store(may_be_small<Kind>(windows, ceiling), Words(), small);
    for (size_t lane = 0; lane < kWordLanes; lane += 2) {
      const uint64_t starts = (small[lane] | small[lane + 1] << 32) & packed.whole_windows(word + lane, params.k);
      found = list_starts(starts, found, [&](size_t place, int start) {
        if (offsets != nullptr) offsets[place] = static_cast<uint16_t>((word + lane) * 32 + start);
        out[place] = windows[start & 31][lane + (start >> 5)];
      });
    }
  }
  for (uint64_t& word : std::span(out, found)) word = scalar::mix<Kind>(word);
  return found;
}

// Rules out windows by splitmix on a processor that cannot multiply vectors of whole words. It keeps the upper and
// lower halves of twice as many k-mers in separate vectors, and finds only the leading bits of their hashes.
class HalfWordScreen {
 public:
  static constexpr int kBasesInHalf = 16;

  HalfWordScreen(const Packed& packed, const SketchParams& params, uint64_t ceiling)
      : k_(params.k), seed_(params.seed), limit_(std::min<uint64_t>((ceiling >> 32) + kShortfall, UINT32_MAX)) {
    const Words d;
    for (size_t word = 0; word < packed.letters / 32 + 2 * kWordLanes; word += kWordLanes) {
      const auto first = hn::LoadU(d, &packed.codes[word]),
                 second = hn::ShiftLeft<1>(hn::LoadU(d, &packed.codes[word + 1]));
      for (int phase = 0; phase < 4; ++phase) {
        const auto bases = hn::ShiftRightSame(first, 2 * phase) | hn::ShiftLeftSame(second, 63 - 2 * phase);
        uint8_t* const to = &strands_[byte_of(32 * word + phase)];
        hn::StoreU(hn::BitCast(Bytes(), reverse_bases_in_bytes(bases)), Bytes(), to);
        hn::StoreU(hn::BitCast(Bytes(), bases ^ hn::Set(d, 0xAAAAAAAAAAAAAAAA)), Bytes(), to + kReverse);
      }
    }
    for (size_t start = 0; start < bytes_.size(); ++start) bytes_[start] = byte_of(start);
  }

  // A bit for each window whose hash may be within the ceiling, with a lane for each word from this one.
  [[nodiscard]] HWY_INLINE WordVector small(size_t word) const {
    const Halves d;
    const hn::RebindToSigned<Halves> ordered;
    const uint8_t* const strands = &strands_[byte_of(32 * word)];
    const auto shortfall = hn::Set(d, kShortfall ^ 1U << 31);
    const auto limit = hn::BitCast(ordered, hn::Set(d, limit_ ^ 1U << 31));
    auto too_high = hn::Zero(ordered);
    const auto begun = [&](int start) HWY_ATTR {
      return first_step(strands + bytes_[start], strands + bytes_[start + k_ - kBasesInHalf]);
    };
    const auto tally = [&](Split x) HWY_ATTR {
      const auto hashes = hn::BitCast(ordered, leading_bits(x) + shortfall);
      too_high = too_high + too_high - hn::VecFromMask(ordered, hashes > limit);
    };
    // Three vectors are under way at once, each at another step.
    Split older = second_step(begun(kBasesInHalf - 1)), newer = begun(kBasesInHalf - 2);
    for (int start = kBasesInHalf - 3; start >= 0; --start) {
      tally(older);
      older = second_step(newer);
      newer = begun(start);
    }
    tally(older);
    tally(second_step(newer));
    return small_of_halves(hn::BitCast(Words(), too_high));
  }

  [[nodiscard]] uint64_t kmer(size_t window) const {
    const uint8_t* const at = &strands_[byte_of(window)];
    uint64_t forward = 0, reverse = 0;
    std::memcpy(&forward, at, sizeof forward);
    std::memcpy(&reverse, at + kReverse, sizeof reverse);
    const int unused_bits = 64 - 2 * k_;
    return std::max(__builtin_bswap64(forward) >> unused_bits, reverse & ~uint64_t{0} >> unused_bits);
  }

 private:
  using HalfVector = hn::Vec<Halves>;
  struct Split {
    HalfVector upper, lower;
  };
  static constexpr size_t kPhaseBytes = Packed::kWords * sizeof(uint64_t), kReverse = 4 * kPhaseBytes;
  static constexpr uint32_t kShortfall = 3 << 16;  // leading_bits is too low by less than this

  // Each strand is kept at four shifts, so that every window begins at a whole byte of one of them.
  static size_t byte_of(size_t window) { return window % 4 * kPhaseBytes + window / 4; }

  // The canonical k-mer, seeded, and xored with itself shifted by 30. `head` and `tail` are where its first and last 16
  // bases begin. Strands that agree in their first 16 are the same throughout.
  [[nodiscard]] HWY_INLINE Split first_step(const uint8_t* head, const uint8_t* tail) const {
    alignas(16) static constexpr uint8_t kOrder[16] = {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12};
    const Halves d;
    const auto forward = [&](const uint8_t* at) HWY_ATTR {
      return hn::BitCast(d, hn::TableLookupBytes(hn::LoadU(Bytes(), at), hn::LoadDup128(Bytes(), kOrder)));
    };
    const auto reverse = [&](const uint8_t* at) HWY_ATTR { return hn::BitCast(d, hn::LoadU(Bytes(), at + kReverse)); };
    const auto leading = hn::Max(forward(head), reverse(tail));
    const auto lower = hn::IfThenElse(leading == forward(head), forward(tail), reverse(head));
    const auto above_30 = leading >> hn::Set(d, 62 - 2 * k_);
    const uint64_t seed = seed_ ^ seed_ >> 30;
    return {hn::ShiftRight<2>(above_30) ^ hn::Set(d, seed >> 32),
            lower ^ above_30 ^ hn::Set(d, static_cast<uint32_t>(seed))};
  }

  HWY_INLINE static HalfVector upper_of_product(Split x, uint64_t factor, HalfVector carried) {
    const Halves d;
    return x.upper * hn::Set(d, static_cast<uint32_t>(factor)) + x.lower * hn::Set(d, factor >> 32) + carried;
  }

  // Multiplies, and xors with itself shifted by 27.
  HWY_INLINE static Split second_step(Split x) {
    const Halves d;
    const auto factor = hn::Set(d, static_cast<uint32_t>(kFirstSplitmixFactor));
    const auto even = hn::BitCast(d, hn::MulEven(x.lower, factor)),
               odd = hn::BitCast(d, hn::MulEven(hn::Shuffle2301(x.lower), factor));
    const auto upper = upper_of_product(x, kFirstSplitmixFactor, hn::OddEven(odd, hn::Shuffle2301(even)));
    const auto lower = x.lower * factor;
    return {upper ^ hn::ShiftRight<27>(upper), lower ^ hn::ShiftRight<27>(lower) ^ hn::ShiftLeft<5>(upper)};
  }

  // Of the last product. What its lower half carries is estimated from 16 bits of each factor.
  HWY_INLINE static HalfVector leading_bits(Split x) {
    const Halves d;
    const hn::Repartition<uint16_t, Halves> quarters;
    const auto factor = hn::BitCast(quarters, hn::Set(d, kSecondSplitmixFactor & 0xFFFF0000));
    return upper_of_product(x, kSecondSplitmixFactor,
                            hn::BitCast(d, hn::MulHigh(hn::BitCast(quarters, x.lower), factor)));
  }

  HWY_ALIGN uint8_t strands_[2 * kReverse];  // forward, with each byte's first base highest; then reverse
  std::array<uint32_t, 32> bytes_;           // of a word's windows
  int k_;
  uint64_t seed_;
  uint32_t limit_;
};

size_t find_by_halves(const Packed& packed, const SketchParams params, uint64_t ceiling, uint64_t* out,
                      uint16_t* offsets) {
  const HalfWordScreen screen(packed, params, ceiling);
  HWY_ALIGN uint64_t small[Packed::kWords];
  size_t words = 0, found = 0;
  for (; words * 32 + params.k <= packed.letters; words += kWordLanes)
    hn::Store(screen.small(words), Words(), small + words);
  std::array<uint16_t, kMaxWindows + kHashSlack> own_offsets;
  if (offsets == nullptr) offsets = own_offsets.data();
  for (size_t word = 0; word < words; word += 2) {
    const uint64_t starts = (small[word] | small[word + 1] << 32) & packed.whole_windows(word, params.k);
    found = list_starts(starts, found,
                        [&](size_t place, int start) { offsets[place] = static_cast<uint16_t>(word * 32 + start); });
  }
  for (size_t i = 0; i < found; ++i) out[i] = scalar::mix<HashKind::kSplitmix>(screen.kmer(offsets[i]) ^ params.seed);
  return found;
}

size_t find_small_hashes(std::string_view letters, const SketchParams& params, uint64_t ceiling, uint64_t* out,
                         uint16_t* offsets) {
  Packed packed;
  packed.pack(letters);
  if (params.hash == HashKind::kBbtools)
    return find_by_words<HashKind::kBbtools>(packed, params, ceiling, out, offsets);
  // Halves are quicker at ruling windows out, but slower with those that remain.
  if (HWY_TARGET > HWY_AVX3 && params.k >= HalfWordScreen::kBasesInHalf && ceiling < kNoHash / 8)
    return find_by_halves(packed, params, ceiling, out, offsets);
  return find_by_words<HashKind::kSplitmix>(packed, params, ceiling, out, offsets);
}

uint64_t hash_ceiling(std::span<const uint64_t> hashes) {
  uint32_t upper = 0;
  for (const uint64_t hash : hashes) upper = std::max(upper, static_cast<uint32_t>(hash >> 32));
  return uint64_t{upper} << 32 | UINT32_MAX;
}

}  // namespace kindb::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kindb::simd {

HWY_EXPORT(find_small_hashes);
HWY_EXPORT(hash_ceiling);

size_t find_small_hashes(std::string_view letters, const SketchParams& params, uint64_t ceiling, uint64_t* out,
                         uint16_t* offsets) {
  return HWY_DYNAMIC_DISPATCH(find_small_hashes)(letters, params, ceiling, out, offsets);
}
uint64_t hash_ceiling(std::span<const uint64_t> hashes) { return HWY_DYNAMIC_DISPATCH(hash_ceiling)(hashes); }

}  // namespace kindb::simd
#endif
