#pragma once

#include <optional>
#include <string_view>

#include "engine/io/line_blocks.h"

namespace kindb {

[[nodiscard]] inline std::string_view trim_blanks(std::string_view text) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// The lines of a text file, whatever ends them, without byte-order marks.
class LineReader {
 public:
  LineReader(std::unique_ptr<ByteStream> bytes, std::string path, size_t block_bytes = LineBlocks::kUsualBytes)
      : blocks_(std::make_unique<LineBlocks>(std::move(bytes), block_bytes)), path_(std::move(path)) {}
  // One that reads only what resume() gives it.
  explicit LineReader(std::string path) : path_(std::move(path)) {}
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  // The blocks that it has not begun. Its lines then end with those of its present block.
  [[nodiscard]] std::unique_ptr<LineBlocks> take_blocks() { return std::move(blocks_); }
  // Goes on with a block, which is borrowed.
  void resume(const LineBlocks::Block& block, size_t lines_before);

  // Valid until the next call. next() trims blanks and skips empty lines.
  std::optional<std::string_view> next();
  std::optional<std::string_view> next_as_is();

  [[nodiscard]] size_t lines_read() const { return line_; }
  [[nodiscard]] bool in_last_block() const { return last_block_; }
  // Whether every block so far is ASCII, so that its lines need no check of their encoding.
  [[nodiscard]] bool only_ascii() const { return only_ascii_; }
  // Whether the text ended within the last line.
  [[nodiscard]] bool lacked_newline() const { return lacked_newline_; }

  // Throws an InputError about the last line.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::unique_ptr<LineBlocks> blocks_;
  std::string path_;
  std::string buffer_;
  std::string_view rest_;  // of the block
  bool block_has_nul_ = false;
  bool only_ascii_ = true;
  size_t line_ = 0;
  bool last_block_ = false;
  bool lacked_newline_ = false;
};

}  // namespace kindb
