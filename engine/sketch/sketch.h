#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/core/kmer.h"

namespace kindb {

struct SequenceStats {
  uint64_t bases = 0;  // every letter, N included
  uint64_t contigs = 0;
  uint64_t acgt = 0;
  uint64_t gc = 0;

  // The fraction of G and C among A, C, G and T.
  [[nodiscard]] std::optional<double> gc_fraction() const;
  SequenceStats& operator+=(const SequenceStats& other);
  bool operator==(const SequenceStats&) const = default;
};

// A value that owns its scores. Threads may read one at once.
struct Sketch {
  SketchParams params;
  SequenceStats stats;
  std::vector<Score> scores;  // one a bucket

  explicit Sketch(const SketchParams& with) : params(with), scores(with.buckets) {}

  [[nodiscard]] bool empty() const;
  // Makes this the sketch of both inputs together. Throws InputError if the parameters differ.
  void merge(const Sketch& other);
  bool operator==(const Sketch&) const = default;
};

// The self-describing form that SQL passes around; docs/format.md gives its layout.
[[nodiscard]] std::vector<std::byte> to_blob(const Sketch& sketch);

// Throws InputError unless `blob` is a whole sketch.
[[nodiscard]] Sketch sketch_from_blob(std::span<const std::byte> blob);

}  // namespace kindb
