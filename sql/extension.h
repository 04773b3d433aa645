#pragma once

#include "sql/connection/registry.h"

namespace kindb::sql {

// Each is defined in the folder of its feature.
void add_sketch_functions(Registry& registry);
void add_sketch_files(Registry& registry);
void add_searches(Registry& registry);
void add_genome_align(Registry& registry);
void add_clusters(Registry& registry);
void add_export(Registry& registry);
void add_filter_functions(Registry& registry);
void add_receptor_origins(Registry& registry);
void add_receptor_rows(Registry& registry);
void add_receptor_sets(Registry& registry);
void add_settings(Registry& registry);
void add_check(Registry& registry);
void add_info(Registry& registry);
void add_upkeep(Registry& registry);

Registry register_everything(Database db);

}  // namespace kindb::sql
