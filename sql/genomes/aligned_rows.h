// A pair function's rows with their alignments.
#pragma once

#include "sql/genomes/pair_rows.h"

namespace kindb::sql {

class AlignedRows : public PairRows {
 public:
  // Of the last row given.
  [[nodiscard]] virtual const AlignedPair& aligned() const = 0;
};

// Aligns `rows` in growing batches, and leaves out those below the job's `min_ani`. Borrows the job.
[[nodiscard]] std::unique_ptr<AlignedRows> with_alignments(Connection& connection, const PairJob& job,
                                                           std::unique_ptr<PairRows> rows);

// The rows within `wanted`, by query. Hits that cover most of their query come first, and then those of higher aligned
// ANI. Only a query's hits that may reach the wanted ranks are aligned. Borrows the job.
[[nodiscard]] std::unique_ptr<AlignedRows> ranked_by_alignment(Connection& connection, const PairJob& job,
                                                               Scope wanted);

}  // namespace kindb::sql
