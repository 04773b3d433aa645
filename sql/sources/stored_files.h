// Whether a file is new to a table, known to it, or has changed since.
#pragma once

#include <map>
#include <set>

#include "engine/io/sample.h"
#include "sql/adapter/database.h"

namespace kindb::sql {

enum class FileState : uint8_t { kNew, kKnown, kChanged };

// What a table remembered of some files when this was made.
class StoredFiles {
 public:
  // `quoted_table` has the columns path and file_stamp.
  StoredFiles(Database db, const std::string& quoted_table, std::span<const Sample> files);

  // By the path and stamp alone. A pipe is always new.
  [[nodiscard]] FileState state_of(const Sample& file) const;
  // The stored paths that may be this file's, if it was only touched or moved. Reading it will tell.
  [[nodiscard]] std::vector<std::string> earlier_paths(const Sample& file) const;

 private:
  std::set<std::pair<std::string, std::string>> stamps_;  // with their paths first
  std::map<std::string, std::set<std::string>> paths_;    // by size and file name
};

// Whether `stored_path` is where `file` is, or could have been before a move: no other file is there now.
[[nodiscard]] bool is_own_or_vacated(std::string_view stored_path, const Sample& file);

// Whether rows from `stored_path`, whose names clash with those of `file`, come from an earlier version of it. If not,
// two different files want one name.
[[nodiscard]] bool is_earlier_version(std::string_view stored_path, const Sample& file);

// The message for a changed file, where replacing was not asked for.
[[nodiscard]] std::string changed_since_added(const Sample& file, std::string_view table);

}  // namespace kindb::sql
