#include "engine/align/simd.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/core/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/align/simd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engine/align/aligner-inl.h"
#include "engine/simd/letters-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kindb::align::HWY_NAMESPACE {

namespace letters = simd::HWY_NAMESPACE;

void pack_letters(std::string_view text, uint64_t* high, uint64_t* low, uint64_t* unknown) {
  const letters::Bytes d;
  const auto bits_of = [&](auto mask) HWY_ATTR {
    uint64_t bits = 0;
    hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(&bits));
    return bits;
  };
  for (size_t at = 0; at < text.size(); at += letters::kByteLanes) {
    const auto bytes = letters::load_text(&text[at]);
    high[at / 64] |= bits_of(hn::TestBit(bytes, hn::Set(d, 4))) << at % 64;
    low[at / 64] |= bits_of(hn::TestBit(bytes, hn::Set(d, 2))) << at % 64;
    unknown[at / 64] |= bits_of(hn::Not(letters::are_bases<false>(bytes))) << at % 64;
  }
}

void unpack_letters(const PackedGenome& genome, Position begin, Position length, char* out) {
  const letters::Bytes d;
  for (Position at = 0; at < length; at += std::min<Position>(letters::kByteLanes, kWindow)) {
    const auto mask_of = [&](uint64_t bits)
                             HWY_ATTR { return hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits)); };
    const auto low = mask_of(genome.low().at(begin + at));
    const auto bases =
        hn::IfThenElse(mask_of(genome.high().at(begin + at)), hn::IfThenElse(low, hn::Set(d, 'G'), hn::Set(d, 'T')),
                       hn::IfThenElse(low, hn::Set(d, 'C'), hn::Set(d, 'A')));
    hn::StoreU(hn::IfThenElse(mask_of(genome.unknown_at(begin + at)), hn::Set(d, 'N'), bases), d,
               reinterpret_cast<uint8_t*>(out + at));
  }
}

uint64_t count_set_bits(std::span<const uint64_t> words) {
  uint64_t count = 0;
  for (const uint64_t word : words) count += std::popcount(word);
  return count;
}

Totals align_genomes(const SeededGenome& walked, const SeededGenome& indexed, Workspace& workspace,
                     const std::stop_token& stop) {
  return Aligner(walked, indexed, workspace, stop).run();
}

}  // namespace kindb::align::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kindb::align {

HWY_EXPORT(pack_letters);
HWY_EXPORT(unpack_letters);
HWY_EXPORT(count_set_bits);
HWY_EXPORT(find_seeds);
HWY_EXPORT(align_genomes);
HWY_EXPORT(samples_rule_out);

void pack_letters(std::string_view letters, uint64_t* high, uint64_t* low, uint64_t* unknown) {
  HWY_DYNAMIC_DISPATCH(pack_letters)(letters, high, low, unknown);
}
void unpack_letters(const PackedGenome& genome, Position begin, Position length, char* out) {
  HWY_DYNAMIC_DISPATCH(unpack_letters)(genome, begin, length, out);
}
uint64_t count_set_bits(std::span<const uint64_t> words) { return HWY_DYNAMIC_DISPATCH(count_set_bits)(words); }
size_t find_seeds(const PackedGenome& genome, Position first, int tests, Seeds& seeds) {
  return HWY_DYNAMIC_DISPATCH(find_seeds)(genome, first, tests, seeds);
}
Totals align_genomes(const SeededGenome& walked, const SeededGenome& indexed, Workspace& workspace,
                     const std::stop_token& stop) {
  return HWY_DYNAMIC_DISPATCH(align_genomes)(walked, indexed, workspace, stop);
}
bool samples_rule_out(const SeededGenome& walked, const SeededGenome& indexed, double ani) {
  return HWY_DYNAMIC_DISPATCH(samples_rule_out)(walked, indexed, ani);
}

}  // namespace kindb::align
#endif
