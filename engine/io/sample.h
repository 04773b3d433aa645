#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kindb {

// A file of reads, which is screened in step with the file of their mates.
struct MateFiles {
  std::string path;
  std::string mates;  // empty if there is no second file
};

// The files that are read as one: a genome, a set of reads, or one file of records, sketches or receptors.
struct Sample {
  std::vector<std::string> paths;  // as their source spelled them
  uint64_t bytes = 0;              // on disk; 0 for a pipe
  size_t pairs = 0;                // of mates, which come first in `paths`, each after its first mate

  // A listing also gives these. Sketching and screening need none of them.
  std::string name = {};
  std::string path = {};                  // the first, made absolute
  std::optional<std::string> stamp = {};  // the files' sizes and times of change; a pipe has none
  bool in_directory = false;              // found there, and not asked for by name
  std::string pool = {};                  // the sample that a sheet or its folder puts it in, if any

  // Both keep this sample's name, and leave `other` with no paths. pair_with() is for samples of one file each.
  void absorb(Sample& other);
  void pair_with(Sample& other);

  [[nodiscard]] std::vector<MateFiles> by_mates() const;
};

// Joins the samples of each pool, in the place of the first and under the pool's name. With `by_folder`, a sample that
// is in no pool is in that of its folder.
void pool_samples(std::vector<Sample>& samples, bool by_folder);

}  // namespace kindb
