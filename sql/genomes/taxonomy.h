// `kindb add` keeps the taxa of imported sketches in the ordinary table NAME_taxonomy. Its rows outlive their genomes,
// so whatever copies the table must leave those out.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sql/connection/registry.h"

namespace kindb::sql {

inline constexpr std::string_view kTaxonomySuffix = "_taxonomy";
inline constexpr std::string_view kTaxonomyColumns = "(name TEXT PRIMARY KEY, taxon INTEGER, lineage TEXT)";

// The condition on a taxonomy's row that its genome is still stored. Nothing if `add` did not make this table.
[[nodiscard]] std::optional<std::string> taxon_is_of_stored_genome(Database db, const std::string& schema,
                                                                   const std::string& table);

}  // namespace kindb::sql
