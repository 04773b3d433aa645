#include "engine/simd/bases.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/simd/bases.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engine/simd/letters-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kindb::simd::HWY_NAMESPACE {

// Copies lines of just `width` bases and LF, and returns their number. Knowing where each begins, it need not wait for
// the one before.
HWY_INLINE size_t copy_even_lines(std::string_view text, size_t width, char* out) {
  const Bytes d;
  const size_t whole = width / kByteLanes * kByteLanes;
  const auto in_line = hn::FirstN(d, width - whole);
  size_t lines = 0;
  for (; text.size() > width && text[width] == '\n'; text.remove_prefix(width + 1), out += width, ++lines) {
    const auto copy = [&](size_t at) HWY_ATTR {
      const auto bytes = load_text(&text[at]);
      hn::StoreU(bytes, d, reinterpret_cast<uint8_t*>(out + at));
      return hn::Not(are_bases<true>(bytes));
    };
    auto others = hn::And(copy(whole), in_line);
    for (size_t at = 0; at < whole; at += kByteLanes) others = hn::Or(others, copy(at));
    if (!hn::AllFalse(d, others)) break;
  }
  return lines;
}

Copied copy_bases(std::string_view text, char* out) {
  const Bytes d;
  size_t at = 0, dropped = 0, lines = 0, line_start = 0;
  while (at < text.size()) {
    const auto bytes = load_text(&text[at]);
    hn::StoreU(bytes, d, reinterpret_cast<uint8_t*>(out + at - dropped));
    const intptr_t other = hn::FindFirstTrue(d, hn::Not(are_bases<true>(bytes)));
    if (other < 0) {
      at += kByteLanes;
      continue;
    }
    at += other;
    if (at >= text.size()) break;
    const bool crlf = text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n';
    if (text[at] != '\n' && !crlf) break;
    const size_t width = at - line_start;
    at += crlf ? 2 : 1;
    dropped += crlf ? 2 : 1;
    const size_t even = lines != 0 ? copy_even_lines(text.substr(at), width, out + at - dropped) : 0;
    line_start = at += even * (width + 1);
    dropped += even;
    lines += 1 + even;
  }
  at = std::min(at, text.size());
  return {at, at - dropped, lines};
}

size_t line_length(std::string_view text) {
  const Bytes d;
  for (size_t at = 0; at < text.size(); at += kByteLanes) {
    const auto bytes = load_text(&text[at]);
    const intptr_t end = hn::FindFirstTrue(d, hn::Or(bytes == hn::Set(d, '\n'), bytes == hn::Set(d, '\r')));
    if (end >= 0) return std::min(at + end, text.size());
  }
  return text.size();
}

Composition count_bases(std::string_view letters) {
  const Bytes d;
  Composition counts{};
  for_each_vector(letters, [&](size_t, hn::Vec<Bytes> text) HWY_ATTR {
    const auto bases = are_bases<false>(text);
    counts.acgt += hn::CountTrue(d, bases);
    counts.gc += hn::CountTrue(d, hn::And(bases, hn::TestBit(text, hn::Set(d, 2))));  // C and G have odd codes
  });
  return counts;
}

}  // namespace kindb::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kindb::simd {

HWY_EXPORT(copy_bases);
HWY_EXPORT(line_length);
HWY_EXPORT(count_bases);

Copied copy_bases(std::string_view text, char* out) { return HWY_DYNAMIC_DISPATCH(copy_bases)(text, out); }
size_t line_length(std::string_view text) { return HWY_DYNAMIC_DISPATCH(line_length)(text); }
Composition count_bases(std::string_view letters) { return HWY_DYNAMIC_DISPATCH(count_bases)(letters); }

}  // namespace kindb::simd
#endif
