#include "engine/core/params.h"

#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <vector>

#include "engine/core/error.h"

namespace kindb {
namespace {

std::array<std::string, 6> settings(const SketchParams& params) {
  return {fmt::format("k={}", params.k),
          fmt::format("buckets={}", params.buckets),
          fmt::format("exponent={}", params.exponent),
          fmt::format("hash={}", name_of(params.hash)),
          fmt::format("seed={}", params.seed),
          params.blacklist != 0 ? fmt::format("blacklist {:016x}", params.blacklist) : "no blacklist"};
}

}  // namespace

std::string_view name_of(HashKind hash) { return hash == HashKind::kSplitmix ? "splitmix" : "bbtools"; }

void validate(const SketchParams& params) {
  if (params.k < 1 || params.k > kMaxK)
    throw InputError(fmt::format("k must be from 1 to {}, not {}", kMaxK, params.k));
  if (params.buckets < kMinBuckets || params.buckets > kMaxBuckets ||
      !std::has_single_bit(static_cast<unsigned>(params.buckets))) {
    throw InputError(
        fmt::format("buckets must be a power of two from {} to {}, not {}", kMinBuckets, kMaxBuckets, params.buckets));
  }
  if (params.exponent != 5 && params.exponent != 6) {
    throw InputError(fmt::format("exponent must be 5 or 6, not {}", params.exponent));
  }
  if (params.hash != HashKind::kSplitmix && params.hash != HashKind::kBbtools) {
    throw InputError("hash must be splitmix or bbtools");
  }
}

std::string describe(const SketchParams& params) {
  const auto all = settings(params);
  return fmt::format("{}", fmt::join(all.begin(), all.end() - (params.blacklist != 0 ? 0 : 1), ", "));
}

void require_same(const SketchParams& a, std::string_view a_label, const SketchParams& b, std::string_view b_label) {
  if (a == b) return;
  const auto of_a = settings(a), of_b = settings(b);
  std::vector<std::string_view> only_a, only_b;
  for (size_t i = 0; i < of_a.size(); ++i) {
    if (of_a[i] == of_b[i]) continue;
    only_a.emplace_back(of_a[i]);
    only_b.emplace_back(of_b[i]);
  }
  throw InputError(
      fmt::format("{} has {} but {} has {}; sketch both with the same parameters, by naming the table as in "
                  "sketch_files(source, 'table')",
                  a_label, fmt::join(only_a, ", "), b_label, fmt::join(only_b, ", ")));
}

}  // namespace kindb
