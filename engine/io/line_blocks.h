#pragma once

#include <string_view>

#include "engine/io/byte_stream.h"

namespace kindb {

// A text cut at line ends, so that its blocks can be read apart.
class LineBlocks {
 public:
  static constexpr size_t kUsualBytes = 512 << 10, kLongestLine = 1 << 20;

  struct Block {
    std::string_view text;  // whole lines, or the start of one that is too long; vectors may read past it
    bool last = false;
  };

  LineBlocks(std::unique_ptr<ByteStream> bytes, size_t block_bytes)
      : bytes_(std::move(bytes)), block_bytes_(block_bytes) {}

  // The block lies in `buffer`. Only until ended().
  [[nodiscard]] Block next(std::string& buffer);
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  std::unique_ptr<ByteStream> bytes_;
  size_t block_bytes_;
  std::string begun_line_;
  bool ended_ = false;
};

}  // namespace kindb
