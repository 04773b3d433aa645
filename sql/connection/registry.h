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
};

}  // namespace kindb::sql
