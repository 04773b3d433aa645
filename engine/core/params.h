#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kindb {

// The values are stored in sketch BLOBs.
enum class HashKind : uint8_t { kSplitmix = 1, kBbtools = 2 };

constexpr uint64_t default_seed(HashKind hash) { return hash == HashKind::kSplitmix ? 42 : 12345; }
[[nodiscard]] std::string_view name_of(HashKind hash);

constexpr int kMaxK = 31;
constexpr int kMinBuckets = 256;
constexpr int kMaxBuckets = 8192;

// Sketches can be compared or merged only if they agree on all of these.
struct SketchParams {
  int k = 25;
  int buckets = 2048;
  int exponent = 5;
  HashKind hash = HashKind::kSplitmix;
  uint64_t seed = default_seed(HashKind::kSplitmix);
  uint64_t blacklist = 0;  // identity of the excluded k-mers; 0 for none

  bool operator==(const SketchParams&) const = default;
};

// Throws InputError naming the first parameter that is out of range.
void validate(const SketchParams& params);

// "k=25, buckets=2048, exponent=5, hash=splitmix, seed=42"
[[nodiscard]] std::string describe(const SketchParams& params);

// Throws InputError naming each difference and the fix. The labels say where each side came from.
void require_same(const SketchParams& a, std::string_view a_label, const SketchParams& b, std::string_view b_label);

}  // namespace kindb
