#pragma once

#include <vector>

#include "engine/io/line_reader.h"

namespace kindb {

// The rows of a CSV or TSV file, without blanks around cells and without rows that are all empty. The caller looks at
// head() to choose the separator and the header, and then calls start(). Failures are InputErrors that name the line.
class TableReader {
 public:
  static constexpr std::string_view kSeparators = "\t,;|";
  // In place of a separator: each line is one cell, and quotes mean nothing.
  static constexpr char kWholeLines = '\0';
  using Row = std::span<const std::string_view>;

  TableReader(std::unique_ptr<ByteStream> bytes, std::string path);
  ~TableReader();

  // The rows in the first hundred lines or so, as `separator` would split them. Only before start().
  [[nodiscard]] std::vector<std::vector<std::string>> head(char separator) const;
  // Rows are given from the first.
  void start(char separator);
  // Valid until the next call; empty at the end.
  Row next();

  [[nodiscard]] bool row_lacks_newline() const { return lines_taken_ >= head_.size() && lines_.lacked_newline(); }

  // Throws about the last row.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  class Splitter;

  LineReader lines_;
  std::string path_;
  std::vector<std::string> head_;
  size_t lines_taken_ = 0;
  size_t row_line_ = 0;
  std::unique_ptr<Splitter> splitter_;
};

}  // namespace kindb
