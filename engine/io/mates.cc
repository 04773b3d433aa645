#include <map>
#include <utility>

#include "engine/io/sources.h"

namespace kindb {
namespace {

// Of a name such as "S1_R2_001" or "S1_2": the sample, "S1", and the mate, 2. The mate is 0 if the name shows none.
// The last R1 or R2 wins, wherever it stands; a bare 1 or 2 counts only at the end.
std::pair<std::string, int> split_mate(const std::string& name) {
  const auto is_separator = [&](size_t at) {
    return at >= name.size() || std::string_view("._-").find(name[at]) != std::string_view::npos;
  };
  const auto is_mate = [&](size_t at) { return (name[at] == '1' || name[at] == '2') && is_separator(at + 1); };
  for (size_t at = name.size(); at-- > 3;) {
    if (!is_mate(at) || (name[at - 1] | 0x20) != 'r' || !is_separator(at - 2)) continue;
    const std::string rest = name.substr(at + 1);
    return {name.substr(0, at - 2) + (rest == "_001" ? "" : rest), name[at] - '0'};
  }
  if (name.size() > 2 && is_mate(name.size() - 1) && is_separator(name.size() - 2))
    return {name.substr(0, name.size() - 2), name.back() - '0'};
  return {name, 0};
}

}  // namespace

std::vector<Sample> pair_mates(std::vector<Sample> files, bool fasta_too) {
  std::map<std::string, std::map<int, Sample*>> by_sample;
  for (Sample& file : files) {
    const auto [sample, mate] = split_mate(file.name);
    if (fasta_too || is_reads_file(file.path))
      by_sample[file.path.substr(0, file.path.rfind('/') + 1) + sample].emplace(mate, &file);
  }
  for (auto& [sample, mates] : by_sample) {
    if (!mates.contains(1) || !mates.contains(2)) continue;
    Sample &first = *mates[1], &second = *mates[2];
    first.paths.push_back(std::exchange(second.paths, {})[0]);
    first.pairs = 1;
    first.bytes += second.bytes;
    first.stamp = first.stamp && second.stamp ? std::optional(*first.stamp + ' ' + *second.stamp) : std::nullopt;
    first.name = split_mate(first.name).first;
  }
  std::erase_if(files, [](const Sample& file) { return file.paths.empty(); });
  return files;
}

}  // namespace kindb
