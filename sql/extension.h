#pragma once

#include "sql/adapter/function.h"
#include "sql/adapter/relation.h"
#include "sql/connection.h"

namespace kindb::sql {

// Everything that kindb adds to SQL, declared once for SQLite, the shell's help and its completion.
struct Registry {
  std::shared_ptr<Connection> connection;
  std::vector<Function> functions;
  std::vector<Relation> relations;
};

// Each is defined in sql/functions.
void add_sketch_functions(Registry& registry);
void add_sketch_files(Registry& registry);
void add_searches(Registry& registry);
void add_clusters(Registry& registry);
void add_export(Registry& registry);
void add_filter_functions(Registry& registry);
void add_receptor_rows(Registry& registry);
void add_receptor_sets(Registry& registry);
void add_settings(Registry& registry);
void add_check(Registry& registry);
void add_info(Registry& registry);
void add_upkeep(Registry& registry);

Registry register_everything(Database db);

}  // namespace kindb::sql
