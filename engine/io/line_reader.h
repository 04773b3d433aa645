#pragma once

#include <optional>
#include <string_view>

#include "engine/io/byte_stream.h"

namespace kindb {

// The lines of a text file, whatever ends them, without byte-order marks or blanks at either end, and without empty
// ones.
class LineReader {
 public:
  LineReader(std::unique_ptr<ByteStream> bytes, std::string path) : bytes_(std::move(bytes)), path_(std::move(path)) {}

  // Valid until the next call.
  std::optional<std::string_view> next();

  // Throws an InputError about the last line.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::unique_ptr<ByteStream> bytes_;
  std::string path_;
  std::string buffer_;
  size_t at_ = 0;
  size_t line_ = 0;
  bool ended_ = false;
};

}  // namespace kindb
