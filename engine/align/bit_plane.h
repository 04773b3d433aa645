#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace kindb::align {

using Position = int64_t;

// The bases that one unaligned load gives, whatever their position.
constexpr int kWindow = 56;

// A mask of the first `count` bases of a window. `count` is not negative.
constexpr uint64_t first_bases(Position count) { return (uint64_t{1} << std::min<Position>(count, kWindow)) - 1; }

// The same for a word of 64 bases, with any `count`.
constexpr uint64_t bases_before(Position count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << std::max<Position>(count, 0)) - 1;
}

constexpr size_t words_for(Position bases) { return static_cast<size_t>(bases + 63) / 64; }

// One bit for each base of a sequence.
struct BitPlane {
  // Zero words at the end, so that a vector can be read past the last base.
  static constexpr size_t kSpareWords = 10;

  std::vector<uint64_t> words;

  void clear(Position bases) { words.assign(words_for(bases) + kSpareWords, 0); }

  // The window that starts at `position`, in the low bits. The bits above it are undefined.
  [[nodiscard]] uint64_t at(Position position) const {
    uint64_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(words.data()) + (position >> 3), sizeof bits);
    return bits >> (position & 7);
  }

  // The 64 bases that start at `position`.
  [[nodiscard]] uint64_t word_at(Position position) const {
    return words[position >> 6] >> (position & 63) | words[(position >> 6) + 1] << 1 << (~position & 63);
  }

  void set(Position begin, Position end) {
    if (begin >= end) return;
    const Position first = begin >> 6;
    const Position last = (end - 1) >> 6;
    const uint64_t from_begin = ~uint64_t{0} << (begin & 63);
    const uint64_t to_end = ~uint64_t{0} >> (-end & 63);
    if (first == last) {
      words[first] |= from_begin & to_end;
      return;
    }
    words[first] |= from_begin;
    std::fill(words.begin() + first + 1, words.begin() + last, ~uint64_t{0});
    words[last] |= to_end;
  }
};

}  // namespace kindb::align
