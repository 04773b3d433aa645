#pragma once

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
};

// Joins the files that are mates into one sample, in the first mate's place. FASTA files are mates only if `fasta_too`.
[[nodiscard]] std::vector<Sample> pair_mates(std::vector<Sample> files, bool fasta_too);

}  // namespace kindb
