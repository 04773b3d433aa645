#include "sql/genomes/options.h"

#include <fmt/core.h>

#include <array>

#include "sql/arguments.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;
constexpr std::array kIndexNames{"auto"sv, "dense"sv, "sparse"sv, "none"sv};
constexpr std::array kHashNames{"splitmix"sv, "bbtools"sv};

}  // namespace

void GenomeOptions::apply(const Options& options) {
  if (const auto hash = options.find("hash"); hash != options.end()) {
    const HashKind kind = choose("hash", hash->second, kHashNames) == 0 ? HashKind::kSplitmix : HashKind::kBbtools;
    if (std::exchange(params.hash, kind) != kind) params.seed = default_seed(kind);
  }
  for (const auto& [name, value] : options) {
    if (name == "k") {
      params.k = parse_integer<int>(name, value);
    } else if (name == "buckets") {
      params.buckets = parse_integer<int>(name, value);
    } else if (name == "exponent") {
      params.exponent = parse_integer<int>(name, value);
    } else if (name == "seed") {
      params.seed = parse_integer<uint64_t>(name, value);
    } else if (name == "index") {
      index = static_cast<IndexChoice>(choose(name, value, kIndexNames));
    } else if (name != "hash") {
      throw InputError(
          fmt::format("genomes has no option `{}`; it has k, buckets, exponent, hash, seed, index and like", name));
    }
  }
  validate(params);
}

Options GenomeOptions::to_options() const {
  return {{"k", std::to_string(params.k)},
          {"buckets", std::to_string(params.buckets)},
          {"exponent", std::to_string(params.exponent)},
          {"hash", std::string(name_of(params.hash))},
          {"seed", std::to_string(params.seed)},
          {"index", std::string(kIndexNames.at(static_cast<size_t>(index)))}};
}

}  // namespace kindb::sql
