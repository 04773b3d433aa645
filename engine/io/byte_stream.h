#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>

namespace kindb {

// Bytes in order, in constant memory. Failures are InputErrors that name the file.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills `out` unless the stream ends first, and returns the bytes written.
  virtual size_t read(std::span<char> out) = 0;
};

// Opens a file, a pipe or "-" (standard input), and inflates it if its content is gzip. Reading throws Cancelled once
// `stop` is requested, even while a pipe is silent.
[[nodiscard]] std::unique_ptr<ByteStream> open_bytes(const std::string& path, std::stop_token stop = {});

}  // namespace kindb
