#pragma once

#include <vector>

#include "sql/connection/connection.h"
#include "storage/segment.h"

namespace kindb::sql {

// Section 0 of every segment. A record keeps its number for good, so merging segments changes no table's rows.
struct RecordKey {
  int64_t number;
  int64_t id;
};

struct Record {
  RecordKey key;
  std::vector<std::byte> bytes;
};

// How one collection lays out its records, and what it derives from them, in the sections after the first.
class SegmentFormat {
 public:
  SegmentFormat(size_t most, size_t first_derived) : most_records(most), first_derived_section(first_derived) {}
  virtual ~SegmentFormat() = default;

  virtual void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const = 0;
  [[nodiscard]] virtual Bytes read(const storage::Segment& segment, size_t slot) const = 0;

  size_t most_records;
  // This section and later ones can be made again from the records.
  size_t first_derived_section;
  // The records are mixed into one whole, as a filter's are. Such a segment cannot be merged, and cannot ignore a
  // record that was rolled back. It is therefore stored only at a commit, with just the records that are listed then.
  bool inseparable = false;
};

}  // namespace kindb::sql
