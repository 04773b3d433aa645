#pragma once

#include "engine/core/records.h"
#include "storage/segment.h"

namespace kindb::sql {

// A part of a segment as the engine sees it. It keeps the segment open.
class StoredRecords final : public Records {
 public:
  StoredRecords(std::shared_ptr<const storage::Segment> segment, size_t part)
      : segment_(std::move(segment)), part_(segment_->part(part)) {}

  [[nodiscard]] size_t record_size() const override { return part_.record_size(); }
  [[nodiscard]] const std::byte* locate(size_t record) const override { return part_.locate(record); }
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t length) const override {
    return part_.read(record, offset, length);
  }

  void copy(size_t record, size_t offset, std::span<std::byte> out) const override { part_.copy(record, offset, out); }

 private:
  std::shared_ptr<const storage::Segment> segment_;
  const storage::Part& part_;
};

}  // namespace kindb::sql
