#pragma once

#include <vector>

#include "engine/io/line_reader.h"
#include "engine/io/row_splitter.h"

namespace kindb {

// The rows of a CSV or TSV file in UTF-8, without blanks around cells and without rows that are all empty. The caller
// looks at head() to choose the separator and the header, and then calls start(). Failures are InputErrors that name
// the line. For one thread at a time.
class TableReader {
 public:
  static constexpr std::string_view kSeparators = "\t,;|";
  // In place of a separator: each line is one cell, and quotes mean nothing.
  static constexpr char kWholeLines = '\0';
  using Row = std::span<const std::string_view>;

  // `encoding` is as for to_utf8.
  TableReader(std::unique_ptr<ByteStream> bytes, std::string path, size_t block_bytes = LineBlocks::kUsualBytes,
              const std::string& encoding = "");
  // One that reads only what resume() gives it.
  TableReader(char separator, std::string path);

  // The rows in the first hundred lines or so, as `separator` would split them. Only before start().
  [[nodiscard]] std::vector<std::vector<std::string>> head(char separator) const;
  // Rows are given from the first.
  void start(char separator);
  // Valid until the next call; empty at the end.
  Row next();

  // As in LineReader, so that threads can share a table. A block may end within a row, which the next then continues.
  [[nodiscard]] std::unique_ptr<LineBlocks> take_blocks() { return lines_.take_blocks(); }
  void resume(const LineBlocks::Block& block, size_t lines_before);
  [[nodiscard]] bool within_row() const { return splitter_->within_row(); }
  [[nodiscard]] size_t lines_read() const { return lines_.lines_read(); }

  [[nodiscard]] bool row_lacks_newline() const { return head_taken_ >= head_.size() && lines_.lacked_newline(); }

  // Throws about the last row.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::optional<std::string_view> next_line();

  LineReader lines_;
  std::string path_;
  std::vector<std::string> head_;
  size_t head_taken_ = 0;
  size_t row_line_ = 0;
  std::optional<std::string_view> unsplit_line_;  // read, but not yet given to the splitter
  std::unique_ptr<RowSplitter> splitter_;
};

// Whether the header is quoted names parted by spaces, as R's write.table has it by default. Only before start().
[[nodiscard]] bool is_spaced_as_by_r(const TableReader& reader);
// Whether each of the `rows` below `header` begins with a name that has no header cell, as R's write.table has it.
[[nodiscard]] bool has_row_names(const std::vector<std::string>& header, std::span<const std::vector<std::string>> rows,
                                 char separator);

}  // namespace kindb
