// Vectors of letters. Highway includes this once for each target, so its guard toggles.
#if defined(KINDB_SIMD_LETTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINDB_SIMD_LETTERS_INL_H
#undef KINDB_SIMD_LETTERS_INL_H
#else
#define KINDB_SIMD_LETTERS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "engine/simd/bases.h"

HWY_BEFORE_NAMESPACE();
namespace kindb::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::CappedTag<uint8_t, kMaxVectorBytes>;
using Words = hn::Repartition<uint64_t, Bytes>;
using Halves = hn::Repartition<uint32_t, Bytes>;
using WordVector = hn::Vec<Words>;
constexpr size_t kByteLanes = hn::MaxLanes(Bytes());
constexpr size_t kWordLanes = hn::MaxLanes(Words());

HWY_INLINE hn::Vec<Bytes> load_text(const char* text) {
  return hn::LoadU(Bytes(), reinterpret_cast<const uint8_t*>(text));
}

// Each byte's four bases, with the last lowest.
HWY_INLINE WordVector reverse_bases_in_bytes(WordVector words) {
  alignas(16) static constexpr uint8_t kSwapped[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const Bytes d;
  const auto bytes = hn::BitCast(d, words);
  const auto swapped = [&](hn::Vec<Bytes> pairs) HWY_ATTR {
    return hn::BitCast(Words(), hn::TableLookupBytes(hn::LoadDup128(d, kSwapped), pairs));
  };
  return hn::ShiftLeft<4>(swapped(bytes & hn::Set(d, 15))) | swapped(hn::ShiftRight<4>(bytes));
}

// Each word's 32 bases, with the last lowest.
HWY_INLINE WordVector reverse_bases(WordVector words) {
  alignas(16) static constexpr uint8_t kOrder[16] = {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8};
  const Bytes d;
  return reverse_bases_in_bytes(
      hn::BitCast(Words(), hn::TableLookupBytes(hn::BitCast(d, words), hn::LoadDup128(d, kOrder))));
}

// The bases differ in their low four bits, which can therefore look up the one letter that the byte must be.
template <bool WithN>
HWY_INLINE hn::Mask<Bytes> are_bases(hn::Vec<Bytes> text) {
  constexpr uint8_t kNone = 0xFF, kN = WithN ? 'N' : kNone;
  alignas(16) static constexpr uint8_t kLetters[16] = {kNone, 'A',   kNone, 'C',   'T',   'U',   kNone, 'G',
                                                       kNone, kNone, kNone, kNone, kNone, kNone, kN,    kNone};
  const Bytes d;
  return hn::TableLookupBytes(hn::LoadDup128(d, kLetters), text & hn::Set(d, 0x0F)) == (text & hn::Set(d, 0xDF));
}

// Calls visit(offset, vector) over `letters`, the last vector padded with a byte that is no base.
template <class Visit>
HWY_INLINE void for_each_vector(std::string_view letters, Visit visit) {
  size_t at = 0;
  for (; at + kByteLanes <= letters.size(); at += kByteLanes) visit(at, load_text(&letters[at]));
  std::array<char, kByteLanes> last{};
  if (letters.copy(last.data(), kByteLanes, at) != 0) visit(at, load_text(last.data()));
}

}  // namespace kindb::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
