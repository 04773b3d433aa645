// Finding the stored segments that nothing lists, and judging when it is safe to delete them.
#pragma once

#include "sql/catalogue/catalogue.h"

namespace kindb::sql {

// The stored segments that the catalogue, as this connection sees it, does not list, and that no cursor here is
// reading.
struct Garbage {
  explicit Garbage(Catalogue& owner);

  void require_none_missing() const;
  // Deletes nothing if a segment is missing: what then looks dead may be what another copy of the catalogue needs.
  void erase() const;

  Catalogue& catalogue;
  std::vector<storage::SegmentName> segments;
  size_t bytes = 0;
  size_t live_bytes = 0;
  size_t foreign_bytes = 0;                     // of other catalogues; never deleted
  std::optional<storage::SegmentName> missing;  // a listed segment that the store lacks
};

// Deletes the garbage if that is safe and worthwhile. The caller holds the write lock, and has changed nothing yet.
Garbage sweep(Catalogue& catalogue);

// Whether a commit is durable, as it must be before the segments that it dropped are deleted.
[[nodiscard]] bool commits_durably(const Catalogue& catalogue);
// Whether each table has as many rows as live records. If not, the catalogue is damaged, and a repair may need the
// segments that it seems to have dropped.
[[nodiscard]] bool rows_match_records(Catalogue& catalogue);

}  // namespace kindb::sql
