#include "engine/io/sample.h"

#include <unordered_map>

#include "engine/io/file_names.h"

namespace kindb {

void Sample::absorb(Sample& other) {
  const auto other_singles = other.paths.begin() + static_cast<ptrdiff_t>(2 * other.pairs);
  paths.insert(paths.begin() + static_cast<ptrdiff_t>(2 * pairs), other.paths.begin(), other_singles);
  paths.insert(paths.end(), other_singles, other.paths.end());
  other.paths.clear();
  if (pairs == 0 && other.pairs != 0) path = other.path;
  pairs += other.pairs;
  bytes += other.bytes;
  if (!other.stamp) stamp.reset();
  if (stamp && other.stamp) stamp->append(" ").append(*other.stamp);
}

void Sample::pair_with(Sample& other) {
  absorb(other);
  pairs = 1;
}

std::vector<MateFiles> Sample::by_mates() const {
  std::vector<MateFiles> files;
  for (size_t pair = 0; pair < pairs; ++pair) files.push_back({paths[2 * pair], paths[2 * pair + 1]});
  for (size_t single = 2 * pairs; single < paths.size(); ++single) files.push_back({paths[single], ""});
  return files;
}

void pool_samples(std::vector<Sample>& samples, bool by_folder) {
  std::unordered_map<std::string, Sample*> pools;
  for (Sample& sample : samples) {
    // Two folders of one name are two samples.
    std::string pool = sample.pool;
    if (pool.empty() && by_folder && sample.path != "-") {
      pool = sample.path.substr(0, sample.path.rfind('/'));
      sample.pool = file_name_of(pool);
    }
    if (sample.pool.empty()) continue;
    sample.name = sample.pool;
    if (const auto [first, is_new] = pools.emplace(std::move(pool), &sample); !is_new) first->second->absorb(sample);
  }
  std::erase_if(samples, [](const Sample& sample) { return sample.paths.empty(); });
}

}  // namespace kindb
