// The commits of the crash test. What a catalogue should hold follows from the number of its last commit.
#pragma once

#include "engine/sketch/sketch.h"

namespace kindb::test {

// A commit adds its own rows, halves those of two commits before, and removes those of kStepsKept before.
constexpr int64_t kStepsKept = 5;

inline int64_t rows_of_step(int64_t step) { return step % 4 == 0 ? 900 : 1 + step % 7; }
inline int64_t id_of(int64_t step, int64_t row) { return step * 1000 + row; }

inline Sketch sketch_with_id(int64_t id) {
  Sketch sketch({.buckets = 256});
  for (size_t bucket = 0; bucket < sketch.scores.size(); ++bucket) {
    sketch.scores[bucket] =
        static_cast<Score>(hash_kmer((bucket % 2 == 0 ? id : id % 100) * 256 + bucket, sketch.params) | 1);
  }
  return sketch;
}

inline std::vector<int64_t> ids_after(int64_t last_step) {
  std::vector<int64_t> ids;
  for (int64_t step = std::max<int64_t>(1, last_step - kStepsKept + 1); step <= last_step; ++step) {
    for (int64_t row = 0; row < rows_of_step(step); row += step <= last_step - 2 ? 2 : 1)
      ids.push_back(id_of(step, row));
  }
  return ids;
}

}  // namespace kindb::test
