// Which files filter_split writes each sample's reads to.
#pragma once

#include "engine/filter/split.h"

namespace kindb::sql {

struct SplitPart {
  std::vector<MateFiles> samples;
  SplitPaths paths;
};

// An existing directory, or a name that ends in a slash.
[[nodiscard]] bool names_directory(const std::string& path);

// If the outputs are files, one part for all the samples. If they are directories, which are made, a part for each
// sample, whose files are named as its own are.
[[nodiscard]] std::vector<SplitPart> plan_split(const std::vector<MateFiles>& samples, const SplitPaths& outputs);

}  // namespace kindb::sql
