#pragma once

#include "engine/filter/filter.h"
#include "sql/catalogue/record_log.h"

namespace kindb::sql {

// A filter is one segment, which each transaction that inserts replaces. A draft's records are packed sequences.
class FilterFormat final : public SegmentFormat {
 public:
  explicit FilterFormat(std::shared_ptr<const Filter> base)
      : SegmentFormat(SIZE_MAX, storage::kMaxSections), base_(std::move(base)) {
    inseparable = true;
  }

  // The filter as it was before the draft, and these records.
  [[nodiscard]] Filter build(std::span<const Bytes> records, Connection& connection) const;

  [[nodiscard]] Bytes read(const storage::Segment& /*segment*/, size_t /*slot*/) const override { return {}; }
  void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const override;

 private:
  std::shared_ptr<const Filter> base_;
};

// A stored filter is not read until it is used. A draft's is built from its first `records`.
[[nodiscard]] Filter filter_of(const SegmentReader& segment, size_t records, const FilterOptions& options,
                               Catalogue& catalogue);

}  // namespace kindb::sql
