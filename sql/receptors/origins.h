// `kindb add --receptors NAME` records in the ordinary table NAME_files which rows came from which file. That record
// outlives the rows, and names a repertoire and its file, so a copy of the catalogue must not keep it.
#pragma once

#include <string>
#include <string_view>

#include "sql/connection/registry.h"

namespace kindb::sql {

inline constexpr std::string_view kOriginsSuffix = "_files";
inline constexpr std::string_view kOriginsColumns =
    "(path TEXT NOT NULL, file_stamp TEXT, repertoire TEXT NOT NULL, first_id INTEGER NOT NULL, last_id INTEGER NOT "
    "NULL)";

// A user may have a table of that name instead.
[[nodiscard]] bool is_origins_table(Database db, const std::string& quoted_table);

// The condition on the entries of the file that was read at `path`, whose rows are one run of ids. Rows that a merge
// brought from another file of that path lie elsewhere, and their entries have no stamp.
[[nodiscard]] std::string origin_is_file_at(std::string_view path);

}  // namespace kindb::sql
