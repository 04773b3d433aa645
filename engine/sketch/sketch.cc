#include "engine/sketch/sketch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/core/error.h"

namespace kindb {
namespace {

constexpr std::array kMagic{'K', 'D', 'D', 'L'};
constexpr uint8_t kVersion = 1;

struct BlobHeader {
  std::array<char, 4> magic;
  uint8_t version;
  uint8_t k;
  uint8_t exponent;
  HashKind hash;
  uint32_t buckets;
  uint32_t reserved;
  uint64_t seed;
  uint64_t blacklist;
  SequenceStats stats;
};
static_assert(sizeof(BlobHeader) == 64);

}  // namespace

std::optional<double> SequenceStats::gc_fraction() const {
  if (acgt == 0) return std::nullopt;
  return static_cast<double>(gc) / static_cast<double>(acgt);
}

SequenceStats& SequenceStats::operator+=(const SequenceStats& other) {
  return *this = {bases + other.bases, contigs + other.contigs, acgt + other.acgt, gc + other.gc};
}

bool Sketch::empty() const {
  return std::ranges::all_of(scores, [](Score score) { return score == 0; });
}

void Sketch::merge(const Sketch& other) {
  require_same(params, "one sketch", other.params, "another");
  std::ranges::transform(scores, other.scores, scores.begin(), [](Score a, Score b) { return std::max(a, b); });
  stats += other.stats;
}

std::vector<std::byte> to_blob(const Sketch& sketch) {
  const SketchParams& params = sketch.params;
  const BlobHeader header{.magic = kMagic,
                          .version = kVersion,
                          .k = static_cast<uint8_t>(params.k),
                          .exponent = static_cast<uint8_t>(params.exponent),
                          .hash = params.hash,
                          .buckets = static_cast<uint32_t>(params.buckets),
                          .reserved = 0,
                          .seed = params.seed,
                          .blacklist = params.blacklist,
                          .stats = sketch.stats};
  const auto scores = std::as_bytes(std::span(sketch.scores));
  std::vector<std::byte> blob(sizeof header + scores.size());
  std::memcpy(blob.data(), &header, sizeof header);
  std::memcpy(blob.data() + sizeof header, scores.data(), scores.size());
  return blob;
}

Sketch sketch_from_blob(std::span<const std::byte> blob) {
  BlobHeader header{};
  if (blob.size() >= sizeof header) std::memcpy(&header, blob.data(), sizeof header);
  if (header.magic != kMagic) throw InputError("not a sketch: make one with sketch(), sketch_file() or sketch_files()");
  if (header.version != kVersion) {
    throw InputError(
        fmt::format("sketch has version {}, but this kindb reads version {}: upgrade kindb", header.version, kVersion));
  }
  const SketchParams params{.k = header.k,
                            .buckets = static_cast<int>(header.buckets),
                            .exponent = header.exponent,
                            .hash = header.hash,
                            .seed = header.seed,
                            .blacklist = header.blacklist};
  validate(params);
  const size_t expected = sizeof header + params.buckets * sizeof(Score);
  if (blob.size() != expected) {
    throw InputError(fmt::format("sketch is damaged: it has {} bytes instead of {}", blob.size(), expected));
  }
  Sketch sketch(params);
  sketch.stats = header.stats;
  std::memcpy(sketch.scores.data(), blob.data() + sizeof header, expected - sizeof header);
  return sketch;
}

}  // namespace kindb
