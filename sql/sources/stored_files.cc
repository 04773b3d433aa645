#include "sql/sources/stored_files.h"

#include <fmt/format.h>

#include <filesystem>
#include <unordered_set>

#include "engine/io/file_names.h"
#include "engine/io/file_version.h"

namespace kindb::sql {
namespace {

// A stamp begins with the size.
std::string size_and_file_name(std::string_view path, std::string_view stamp) {
  return fmt::format("{}/{}", stamp.substr(0, stamp.find(':')), file_name_of(path));
}

}  // namespace

StoredFiles::StoredFiles(Database db, const std::string& quoted_table, std::span<const Sample> files) {
  std::unordered_set<std::string_view> names;
  for (const Sample& file : files) names.insert(file_name_of(file.path));
  for (Statement rows = db.prepare("SELECT path, file_stamp FROM " + quoted_table); rows.step();) {
    const std::string_view path = rows[0].text(), stamp = rows[1].text();
    if (names.contains(file_name_of(path)) && stamps_.emplace(path, stamp).second)
      paths_[size_and_file_name(path, stamp)].emplace(path);
  }
}

FileState StoredFiles::state_of(const Sample& file) const {
  const auto first = stamps_.lower_bound({file.path, ""});
  if (!file.stamp || first == stamps_.end() || first->first != file.path) return FileState::kNew;
  return stamps_.contains({file.path, *file.stamp}) ? FileState::kKnown : FileState::kChanged;
}

std::vector<std::string> StoredFiles::earlier_paths(const Sample& file) const {
  if (state_of(file) != FileState::kNew) return {file.path};
  const auto alike = file.stamp ? paths_.find(size_and_file_name(file.path, *file.stamp)) : paths_.end();
  if (alike == paths_.end()) return {};
  std::vector<std::string> paths;
  for (const std::string& path : alike->second) {
    if (!is_own_or_vacated(path, file)) continue;
    // A move keeps the time of change, so such a path is tried first.
    paths.insert(stamps_.contains({path, *file.stamp}) ? paths.begin() : paths.end(), path);
  }
  return paths;
}

bool is_own_or_vacated(std::string_view stored_path, const Sample& file) {
  if (stored_path == file.path) return true;
  if (!file.stamp) return false;
  std::error_code unreachable;
  const std::string path(stored_path);
  return (!std::filesystem::exists(path, unreachable) && !unreachable) || version_of(path) == version_of(file.path);
}

bool is_earlier_version(std::string_view stored_path, const Sample& file) {
  return stored_path.empty() || (name_from_file(std::string(stored_path)) == name_from_file(file.path) &&
                                 is_own_or_vacated(stored_path, file));
}

std::string changed_since_added(const Sample& file, std::string_view table) {
  return fmt::format("{} has changed since it was added to {}; --replace puts it in place of the old", file.paths[0],
                     table);
}

}  // namespace kindb::sql
