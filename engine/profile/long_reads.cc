#include "engine/profile/long_reads.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "engine/profile/selection.h"
#include "engine/simd/small_hashes.h"

namespace kindb::profile {

bool FirstLongReads::add(const Reads& reads, const SketchParams& params) {
  constexpr uint64_t kEnoughLetters = 16 << 20;
  std::array<uint64_t, simd::kMaxWindows + simd::kHashSlack> found;
  for (size_t read = 0; read < reads.size() && letters < kEnoughLetters; ++read) {
    const std::string_view bases = reads.all_letters().substr(reads.offset(read), reads.length(read));
    letters += bases.size() + 1;
    if (bases.size() <= kLongestShortRead || bases.size() > kLongestLongRead) continue;
    hashes.emplace_back();
    for (size_t first = 0; first + params.k <= bases.size(); first += simd::kMaxWindows) {
      const size_t count = simd::find_small_hashes(bases.substr(first, simd::kMaxWindows + params.k - 1), params,
                                                   largest_hash_with(kSparseZeros), found.data());
      std::ranges::copy_if(std::span(found).first(count), std::back_inserter(hashes.back()), is_sparse);
    }
  }
  return letters < kEnoughLetters;
}

}  // namespace kindb::profile
