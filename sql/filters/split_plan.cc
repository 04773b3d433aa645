#include "sql/filters/split_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace kindb::sql {
namespace {

void require_distinct_file_names(const std::vector<MateFiles>& samples) {
  std::map<std::string, std::string> path_of;
  for (const MateFiles& sample : samples) {
    for (const std::string& path : {sample.path, sample.mates}) {
      if (path.empty()) continue;
      if (path == "-")
        throw InputError("standard input has no name for its output to take; name a file, not a directory");
      const auto [first, is_new] = path_of.emplace(std::filesystem::path(path).filename().string(), path);
      if (!is_new)
        throw InputError(fmt::format("{} and {} would be written to one file; screen them apart", first->second, path));
    }
  }
}

std::string namesake_in(const std::filesystem::path& directory, const std::filesystem::path& input) {
  return directory.empty() || input.empty() ? "" : (directory / input.filename()).string();
}

}  // namespace

bool names_directory(const std::string& path) {
  std::error_code absent;
  return path.ends_with('/') || (path != "-" && std::filesystem::is_directory(path, absent));
}

std::vector<SplitPart> plan_split(const std::vector<MateFiles>& samples, const SplitPaths& outputs) {
  if (std::ranges::none_of(outputs, [](const auto& both) { return std::ranges::any_of(both, names_directory); }))
    return {{samples, outputs}};
  for (const auto& [first, second] : outputs) {
    if (!second.empty()) throw InputError("a directory receives both mates' files; leave out the output for mates");
    if (!first.empty() && !names_directory(first))
      throw InputError(fmt::format("one output is a directory, so {0} must be too; write {0}/", first));
  }
  require_distinct_file_names(samples);
  std::vector<SplitPart> parts;
  for (const MateFiles& sample : samples) {
    SplitPaths paths;
    for (const int matched : {0, 1})
      paths[matched] = {namesake_in(outputs[matched][0], sample.path), namesake_in(outputs[matched][0], sample.mates)};
    parts.push_back({{sample}, std::move(paths)});
  }
  for (const auto& [directory, unused] : outputs) {
    std::error_code error;
    if (!directory.empty()) std::filesystem::create_directories(directory, error);
    if (error) throw InputError(fmt::format("{}: {}", directory, error.message()));
  }
  return parts;
}

}  // namespace kindb::sql
