#pragma once

#include "engine/core/records.h"
#include "storage/segment.h"

namespace kindb::sql {

// A section of a segment as the engine sees it. It keeps the segment open.
class StoredRecords final : public Records {
 public:
  StoredRecords(std::shared_ptr<const storage::Segment> segment, size_t section)
      : segment_(std::move(segment)), section_(segment_->section(section)) {}

  [[nodiscard]] size_t record_size() const override { return section_.record_size(); }
  [[nodiscard]] const std::byte* locate(size_t record) const override { return section_.locate(record); }
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t length) const override {
    return section_.read(record, offset, length);
  }

  void copy(size_t record, size_t offset, std::span<std::byte> out) const override {
    section_.copy(record, offset, out);
  }

 private:
  std::shared_ptr<const storage::Segment> segment_;
  const storage::Section& section_;
};

}  // namespace kindb::sql
