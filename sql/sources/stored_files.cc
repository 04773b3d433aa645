#include "sql/sources/stored_files.h"

#include <fmt/core.h>

#include <unordered_set>

namespace kindb::sql {

StoredFiles::StoredFiles(Database db, const std::string& quoted_table, std::span<const Sample> files) {
  std::unordered_set<std::string_view> paths;
  for (const Sample& file : files) paths.insert(file.path);
  for (Statement rows = db.prepare("SELECT path, file_stamp FROM " + quoted_table); rows.step();) {
    if (paths.contains(rows[0].text())) stamps_.emplace(rows[0].text(), rows[1].text());
  }
}

FileState StoredFiles::state_of(const Sample& file) const {
  const auto first = stamps_.lower_bound({file.path, ""});
  if (!file.stamp || first == stamps_.end() || first->first != file.path) return FileState::kNew;
  return stamps_.contains({file.path, *file.stamp}) ? FileState::kKnown : FileState::kChanged;
}

std::string changed_since_added(const Sample& file, std::string_view table) {
  return fmt::format("{} has changed since it was added to {}; --replace puts it in place of the old", file.paths[0],
                     table);
}

}  // namespace kindb::sql
