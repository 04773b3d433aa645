// Which files filter_split writes each sample's reads to.
#pragma once

#include "engine/filter/split.h"

namespace kindb::sql {

// Inputs whose reads go to the same files.
struct OutputGroup {
  std::vector<MateFiles> inputs;
  SplitPaths paths;
};

// An existing directory, or a name that ends in a slash.
[[nodiscard]] bool names_directory(const std::string& path);

// If the outputs are files, one group for all the samples. If they are directories, which are made, a group for each
// file or pair, whose outputs are named as it is. A pooled sample's go in a folder with its name. Throws InputError.
[[nodiscard]] std::vector<OutputGroup> plan_split(std::span<const Sample> samples, const SplitPaths& outputs);

}  // namespace kindb::sql
