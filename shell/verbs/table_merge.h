#pragma once

#include "shell/session/session.h"

namespace kindb::shell {

// Why a table cannot join its namesake without losing something.
class MergeObstacle : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Adds the rows of an attached catalogue's table to a table of the main one, which it creates if need be. Rows that are
// already there are not added again.
struct TableMerge {
  Session& session;
  std::string schema;
  std::string kind;  // one of kindb's modules, "table", or "virtual" for another module
  std::string name;
  std::string new_name;

  // Returns what was done, in words. Throws MergeObstacle or SqlError, perhaps after changes that the caller must undo.
  [[nodiscard]] std::string run() const;
};

}  // namespace kindb::shell
