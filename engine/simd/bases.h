// Loops over sequence text, each run with the widest instructions that this CPU has.
#pragma once

#include <span>
#include <string_view>

#include "engine/core/kmer.h"

namespace kindb::simd {

constexpr size_t kMaxVectorBytes = 64;

struct Copied {
  size_t consumed;
  size_t written;
  size_t lines;
};

// Copies ACGTUN in either case, dropping LF and CRLF, up to the first other byte. May touch kMaxVectorBytes past the
// end of `text` and of the output.
Copied copy_bases(std::string_view text, char* out);

// The bytes before the first CR or LF. May read kMaxVectorBytes past the end.
size_t line_length(std::string_view text);

struct Composition {
  uint64_t acgt;
  uint64_t gc;
};

Composition count_bases(std::string_view letters);

}  // namespace kindb::simd
