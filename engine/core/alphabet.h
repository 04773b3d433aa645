#pragma once

#include "engine/core/kmer.h"

namespace kindb {

enum class Alphabet : uint8_t { kDna, kProtein };

KINDB_HD constexpr int bits_per_letter(Alphabet alphabet) { return alphabet == Alphabet::kDna ? 2 : 5; }

// B, J, X and Z stand for several amino acids, so they break a k-mer as N does.
KINDB_HD constexpr bool is_letter_of(Alphabet alphabet, char letter) {
  const int upper = letter & ~0x20;
  return alphabet == Alphabet::kDna ? is_base(letter)
                                    : upper >= 'A' && upper <= 'Y' && upper != 'B' && upper != 'J' && upper != 'X';
}

KINDB_HD constexpr uint64_t letter_code(Alphabet alphabet, char letter) {
  return alphabet == Alphabet::kDna ? base_code(letter) : letter & 31;
}

// The letters as a number; for DNA, the larger of the two strands'.
KINDB_HD constexpr uint64_t canonical_word(Alphabet alphabet, const char* letters, int length) {
  uint64_t forward = 0, reverse = 0;
  for (int i = 0; i < length; ++i) {
    forward = forward << bits_per_letter(alphabet) | letter_code(alphabet, letters[i]);
    if (alphabet == Alphabet::kDna) reverse |= (base_code(letters[i]) ^ 2) << 2 * i;
  }
  return forward > reverse ? forward : reverse;
}

}  // namespace kindb
