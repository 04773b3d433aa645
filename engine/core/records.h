#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace kindb {

// Immutable records of one size, aligned at least as their size is, up to 64 bytes. Thread-safe. This is how the
// engine sees stored data without knowing the store.
class Records {
 public:
  virtual ~Records() = default;

  [[nodiscard]] virtual size_t record_size() const = 0;
  // Where a record lies. Nothing there may be trusted before read() has covered it, but it may be prefetched.
  [[nodiscard]] virtual const std::byte* locate(size_t record) const = 0;
  // Part of a record, valid while this object lives. Throws if the stored bytes are damaged.
  [[nodiscard]] virtual const std::byte* read(size_t record, size_t offset, size_t length) const = 0;

  // The same as a copy, for bytes that will not be read again.
  virtual void copy(size_t record, size_t offset, std::span<std::byte> out) const {
    std::copy_n(read(record, offset, out.size()), out.size(), out.begin());
  }

  template <class T>
  [[nodiscard]] std::span<const T> read_array(size_t record, size_t first, size_t count) const {
    return {reinterpret_cast<const T*>(read(record, first * sizeof(T), count * sizeof(T))), count};
  }
};

class MemoryRecords final : public Records {
 public:
  explicit MemoryRecords(size_t record_size, size_t expected_records = 0) : record_size_(record_size) {
    lines_.reserve(record_size * expected_records / sizeof(Line) + 1);
  }

  // Only before the records are shared.
  void append(std::span<const std::byte> records) {
    lines_.resize((size_ + records.size()) / sizeof(Line) + 1);
    std::copy(records.begin(), records.end(), reinterpret_cast<std::byte*>(lines_.data()) + size_);
    size_ += records.size();
  }

  [[nodiscard]] size_t record_size() const override { return record_size_; }
  [[nodiscard]] const std::byte* locate(size_t record) const override {
    return reinterpret_cast<const std::byte*>(lines_.data()) + record * record_size_;
  }
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t /*length*/) const override {
    return locate(record) + offset;
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  size_t record_size_;
  size_t size_ = 0;
  std::vector<Line> lines_;
};

}  // namespace kindb
