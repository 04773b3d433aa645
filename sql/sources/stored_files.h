// Whether a file is new to a table, known to it, or has changed since.
#pragma once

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

 private:
  std::set<std::pair<std::string, std::string>> stamps_;  // with their paths first
};

// The message for a changed file, where replacing was not asked for.
[[nodiscard]] std::string changed_since_added(const Sample& file, std::string_view table);

}  // namespace kindb::sql
