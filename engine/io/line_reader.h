#pragma once

#include <optional>
#include <string_view>

#include "engine/io/byte_stream.h"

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
  LineReader(std::unique_ptr<ByteStream> bytes, std::string path) : bytes_(std::move(bytes)), path_(std::move(path)) {}

  // Valid until the next call. next() trims blanks and skips empty lines.
  std::optional<std::string_view> next();
  std::optional<std::string_view> next_as_is();

  // Whether the text ended within the last line.
  [[nodiscard]] bool lacked_newline() const { return lacked_newline_; }

  // Throws an InputError about the last line.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::unique_ptr<ByteStream> bytes_;
  std::string path_;
  std::string buffer_;
  size_t at_ = 0;
  size_t line_ = 0;
  bool ended_ = false;
  bool lacked_newline_ = false;
};

}  // namespace kindb
