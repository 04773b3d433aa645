#pragma once

#include "engine/results/export.h"

namespace kindb {

// Has the team of the job's runtime write every row after what `out` holds, each rank into its own stretch of the file.
// Returns false if no row was written, since there is no team, or the format or the output cannot be written in parts.
[[nodiscard]] bool write_rows_on_ranks(const ExportJob& job, OutputFile& out);

}  // namespace kindb
