#pragma once

#include <cstdint>
#include <string_view>

#include "engine/core/alphabet.h"
#include "engine/io/byte_stream.h"
#include "engine/simd/fastq.h"

namespace kindb {

// The first character that is not blank or a byte-order mark, which tells a text's format; 0 if there is none.
[[nodiscard]] inline char first_mark(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos ? text[first] : '\0';
}

enum class SequenceFormat : uint8_t { kUnknown, kFasta, kFastq, kGenbank, kGff };

// The format that a text's first bytes suggest.
[[nodiscard]] SequenceFormat sequence_format(std::string_view head);

// Streams the records of a FASTA, FASTQ or GenBank file, or the FASTA that ends a GFF3 file, in constant memory,
// however long its lines are. Line-end style, byte-order marks, blank lines, spaces and FASTA's gaps change nothing.
// Anything malformed, and a record of the other alphabet, throws an InputError with the file, the line and the cause.
// For one thread at a time.
class SequenceReader {
 public:
  // read() may write this far past the span it is given.
  static constexpr size_t kSlack = 64;
  static constexpr size_t kLongestTitle = 1 << 20;

  SequenceReader(std::unique_ptr<ByteStream> bytes, std::string path, Alphabet alphabet = Alphabet::kDna);

  // Of text that is FASTA, FASTQ or one bare sequence, which is borrowed.
  static SequenceReader of_text(std::string_view text, Alphabet alphabet = Alphabet::kDna);

  // Only between records. The offset is that of the next record in the text, or of the text's end.
  [[nodiscard]] uint64_t next_offset() {
    skip_to_record();
    return bytes_taken_ - (end_ - at_);
  }
  [[nodiscard]] bool is_fastq() { return skip_to_record() == '@'; }

  // Moves to the next record, once read() has finished the current one. False at the end of the file.
  bool next_record();

  // Of a GenBank record, its accession and version or else the name of its locus.
  [[nodiscard]] const std::string& title() const { return title_; }
  // The title's first word.
  [[nodiscard]] std::string record_name() const {
    const size_t start = std::min(title_.find_first_not_of(" \t"), title_.size());
    return title_.substr(start, title_.find_first_of(" \t", start) - start);
  }

  // Copies the record's next letters as they are written. Returns less than out.size() only at the record's end.
  size_t read(std::span<char> out);

  // A quicker way through FASTQ, for use between records. It parses those of the next records that are at hand and
  // ordinary, as simd::parse_ordinary_fastq does, and may find none. The reader stays where it is until they are
  // passed.
  struct Ordinary {
    std::string_view text;  // which their places refer to
    std::span<const simd::FastqRecord> records;
  };
  [[nodiscard]] Ordinary look_at_ordinary(std::span<simd::FastqRecord> records, std::span<char> letters);
  void pass_ordinary(std::span<const simd::FastqRecord> first_records);

  // Whether to keep the text that is read from now on. It can be turned on only before anything is read.
  void keep_text(bool keep) { keeps_text_ = keep; }
  // Only between records. Swaps `text` for a string that holds all since the last call, and perhaps more after that.
  // Returns the offset of its first byte.
  uint64_t take_text(std::string& text);

  [[nodiscard]] bool saw_protein_letters() const { return saw_protein_letters_; }
  [[noreturn]] void fail_record(std::string_view cause) const { fail(cause, title_line_); }

 private:
  using Format = SequenceFormat;
  static constexpr int kEnd = -1;

  int peek() { return at_ != end_ || refill() ? static_cast<unsigned char>(*at_) : kEnd; }
  bool refill();
  int skip_to_record();
  void skip_comment();
  void skip_annotations();
  void read_genbank_head();
  std::string start_of_line();
  void skip_line_end();
  bool skip_byte_order_mark();
  template <class Consume>
  void consume_line(Consume consume);
  void read_title(std::string& title);
  // Handles one byte that the SIMD copy stopped at, and returns whether it is a letter of the sequence.
  bool take_unusual(int byte);
  void end_record();
  void skip_qualities();
  [[noreturn]] void fail_at_start(int byte);
  [[noreturn]] void fail(std::string_view cause, uint64_t line) const;

  std::unique_ptr<ByteStream> bytes_;
  std::string path_;
  Alphabet alphabet_;
  uint64_t bytes_taken_ = 0;
  std::unique_ptr<char[]> buffer_;
  bool keeps_text_ = false;
  std::string kept_;  // which then stands in for the buffer, and grows
  size_t kept_bytes_ = 0;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  uint64_t line_ = 1;
  bool at_line_start_ = true;

  Format format_ = Format::kUnknown;
  bool in_record_ = false;
  std::string title_;
  std::string repeated_title_;
  uint64_t title_line_ = 0;
  uint64_t letters_ = 0;
  uint64_t protein_letters_ = 0;
  bool saw_protein_letters_ = false;
};

}  // namespace kindb
