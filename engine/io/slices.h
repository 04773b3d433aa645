// Cutting one large sequence file into slices that threads can parse side by side.
#pragma once

#include <optional>
#include <vector>

#include "engine/io/byte_stream.h"
#include "engine/io/file_version.h"

namespace kindb {

// A plain or BGZF file, each of which can be read from the middle.
//
// FASTA is cut between lines, and FASTQ where a record seems to begin. That is a guess, but a wrong one leaves the
// slice before it malformed. So if every slice parses, the file has been read exactly; if not, it must be read in
// order.
class Slices {
 public:
  // Finds no slices in a file that is small, of another kind, or a pipe. With `first_record`, the offset of one in the
  // text, the slices begin there and FASTA too is cut only between records; some may then be empty.
  Slices(std::string path, ReadOptions options, size_t slice_bytes, std::optional<uint64_t> first_record = {});

  [[nodiscard]] size_t size() const { return starts_.size(); }
  [[nodiscard]] bool is_fastq() const { return fastq_; }

  // A slice's text, which lies in `buffer`. Throws InputError if it cannot be read, or cut within `furthest_look` bytes
  // of its ends, or if the file has changed since the slices were found. Thread-safe.
  [[nodiscard]] std::string_view read(size_t number, std::string& buffer, size_t furthest_look = 32 << 20) const;

 private:
  struct Start {
    uint64_t in_file;
    uint64_t in_text;
  };
  void find_bgzf_blocks(size_t slice_bytes);

  std::string path_;
  ReadOptions options_;
  std::optional<uint64_t> first_record_;
  std::optional<FileVersion> version_;
  bool bgzf_ = false;
  bool fastq_ = false;
  std::vector<Start> starts_;
};

}  // namespace kindb
