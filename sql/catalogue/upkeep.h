// The work behind kindb_tables, kindb_info, kindb_check and kindb_compact. Each takes one snapshot or lock itself.
#pragma once

#include "sql/catalogue/catalogue.h"
#include "sql/connection/listing.h"

namespace kindb::sql {

// Each table's name and kind. It reads neither the store nor any options, so it works where those are damaged.
[[nodiscard]] Listing list_tables(Catalogue& catalogue);
// Rows of object, property and value.
[[nodiscard]] Listing summarise(Catalogue& catalogue);
// Rows of object, name and problem.
[[nodiscard]] Listing find_problems(Catalogue& catalogue);

// Returns the bytes that it freed for reuse.
size_t compact_in_place(Catalogue& catalogue);
// Rewrites one run of segments, or returns false if none needs it. `sound` remembers the segments already checked.
bool compact_one_run(Catalogue& catalogue, std::set<storage::Id>& sound);

}  // namespace kindb::sql
