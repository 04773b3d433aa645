#pragma once

#include <atomic>

#include "storage/store.h"

namespace kindb::storage {

// An array of records in the store. Each 4 KiB block is checked when it is first read, so a lookup touches only the
// pages it needs. Thread-safe.
class Section {
 public:
  Section(std::string store_name, Store::Mapping mapping, const SegmentName& name, size_t number, SectionShape shape,
          std::span<const std::pair<Key, std::span<const std::byte>>>& chunks);

  [[nodiscard]] size_t record_size() const { return shape_.record_size; }
  [[nodiscard]] size_t size() const { return shape_.records; }

  // Unchecked: for prefetching.
  [[nodiscard]] const std::byte* locate(size_t record) const {
    return chunks_[record / per_chunk_].payload.data() + record % per_chunk_ * shape_.record_size;
  }

  // Throws StoreError if the bytes are damaged or out of range. Valid while the segment lives.
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t length) const {
    if (record >= shape_.records || offset + length > shape_.record_size) fail("is read out of range");
    const size_t chunk = record / per_chunk_, begin = record % per_chunk_ * shape_.record_size + offset;
    for (size_t block = begin / kBlockBytes; block * kBlockBytes < begin + length; ++block) {
      const size_t bit = chunk * blocks_per_chunk_ + block;
      if ((verified_[bit / 64].load(std::memory_order_relaxed) >> bit % 64 & 1) == 0) verify(chunk, block);
    }
    return chunks_[chunk].payload.data() + begin;
  }

  // The same as a copy. It maps no page, which is several times cheaper for a page that is read only once.
  void copy(size_t record, size_t offset, std::span<std::byte> out) const;

  [[nodiscard]] std::span<const std::byte> record(size_t number) const {
    return {read(number, 0, record_size()), record_size()};
  }

  // The records that are damaged, ascending. `poll` is called between chunks.
  [[nodiscard]] std::vector<size_t> damaged_records(const std::function<void()>& poll) const;

 private:
  struct Chunk {
    const std::byte* checksums;
    std::span<const std::byte> payload;
    uint64_t seed;
  };

  [[nodiscard]] bool is_sound(size_t chunk, size_t block, std::span<const std::byte> bytes) const;
  void verify(size_t chunk, size_t block) const;
  [[noreturn]] void fail(const char* what) const;

  std::string store_name_;
  Store::Mapping mapping_;
  Id segment_;
  SectionShape shape_;
  uint32_t per_chunk_;
  size_t blocks_per_chunk_;
  std::vector<Chunk> chunks_;
  mutable std::vector<std::atomic<uint64_t>> verified_;
};

// A stored segment, open for reading. It keeps its mapping alive, and needs neither the Store nor a lock.
class Segment {
 public:
  // Throws StoreError if the segment is missing, incomplete or of a newer format.
  Segment(Store& store, const SegmentName& name);

  // False if it has been deleted, or the file has been overwritten with one that holds it elsewhere.
  [[nodiscard]] bool is_still_in(Store& store) const;

  [[nodiscard]] size_t section_count() const { return sections_.size(); }
  // Throws StoreError if there is no such section.
  [[nodiscard]] const Section& section(size_t number) const;

 private:
  std::string store_name_;
  SegmentName name_;
  std::vector<size_t> chunk_offsets_;
  std::vector<Section> sections_;
};

// Says why the store lacks a segment that its catalogue lists.
[[noreturn]] void throw_missing(Store& store, const SegmentName& name);

// Writes a segment section by section in bounded memory. If it is dropped unfinished, what it wrote is garbage for a
// sweep.
class SegmentWriter {
 public:
  // `poll` is called between chunks, and may throw.
  SegmentWriter(Store& store, const SegmentName& name, std::function<void()> poll);

  void begin_section(size_t record_size);
  // A whole section at once, whose records are the elements of a contiguous range.
  void write_section(const auto& records) {
    begin_section(sizeof(records[0]));
    append(std::as_bytes(std::span(records)));
  }
  // Any number of whole records.
  void append(std::span<const std::byte> records);
  // Makes the segment durable.
  void finish();

 private:
  void end_chunk();

  Store& store_;
  SegmentName name_;
  std::function<void()> poll_;
  Manifest manifest_{};
  size_t chunk_number_ = 0;
  std::vector<std::byte> chunk_;
  std::vector<Store::Entry> unwritten_;
  size_t unwritten_bytes_ = 0;
  std::vector<std::vector<std::byte>> spare_;  // fresh pages would cost more than filling them
};

// Checks every byte on the way.
void copy_segment(const SegmentName& name, Store& from, Store& to, const std::function<void()>& poll);

}  // namespace kindb::storage
