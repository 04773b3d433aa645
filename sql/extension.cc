#include "sql/extension.h"

#include "sql/genomes/table.h"

namespace kindb::sql {

Registry register_everything(Database db) {
  Registry registry{std::make_shared<Connection>(db), {}, {}};
  for (const auto add : {add_sketch_functions, add_sketch_files, add_searches, add_clusters, add_export, add_settings,
                         add_check, add_info, add_upkeep}) {
    add(registry);
  }
  for (const Function& function : registry.functions) register_function(db, function);
  for (const Relation& relation : registry.relations) register_table_function(db, relation);
  register_table_module(db, "genomes", [connection = registry.connection](const std::string& schema, std::string name) {
    return std::make_shared<GenomeTable>(connection, schema, std::move(name));
  });
  return registry;
}

}  // namespace kindb::sql
