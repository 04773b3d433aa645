#pragma once

#include "sql/adapter/function.h"
#include "sql/adapter/relation.h"
#include "sql/connection/connection.h"

namespace kindb::sql {

// Everything that kindb adds to SQL, declared once for SQLite, the shell's help and its completion.
struct Registry {
  std::shared_ptr<Connection> connection;
  std::vector<Function> functions;
  std::vector<Relation> relations;
  // Each removes from a new copy of a catalogue what its ordinary tables remember of deleted rows.
  std::vector<std::function<void(Database copy)>> copy_cleaners = {};
};

}  // namespace kindb::sql
