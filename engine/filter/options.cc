#include "engine/filter/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/error.h"

namespace kindb {

FilterParams filter_params(Alphabet alphabet, std::optional<int> k, std::optional<int> s, std::optional<int> m,
                           std::optional<int> hashes) {
  const auto within = [](std::string_view name, int value, int least, int most) {
    if (value < least || value > most)
      throw InputError(fmt::format("{} must be from {} to {} here, not {}", name, least, most, value));
    return value;
  };
  const bool dna = alphabet == Alphabet::kDna;
  const int longest = 62 / bits_per_letter(alphabet);
  FilterParams params{.alphabet = alphabet};
  params.k = within("k", k.value_or(longest), 4, longest);
  // The first and last s-mers must cover the k-mer.
  const int shortest_s = std::max((params.k + 1) / 2, params.k - kMostSmers + 1);
  params.s = within("s", s.value_or(std::max(params.k - (dna ? 3 : 2), shortest_s)), shortest_s, params.k);
  params.m = within("m", m.value_or(std::clamp(params.s - 3, 1, dna ? 19 : 7)), 1, params.s);
  params.hashes = hashes.value_or(4);
  if (params.hashes < 4 || params.hashes > 16 || params.hashes % 4 != 0)
    throw InputError(fmt::format("hashes must be 4, 8, 12 or 16, not {}", params.hashes));
  return params;
}

}  // namespace kindb
