#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kindb {

// Gzip is written as BGZF, which any gzip reader takes, and which threads can read side by side.
enum class Compression : uint8_t { kNone, kGzip, kZstd, kXz, kBzip2 };

[[nodiscard]] Compression compression_by_suffix(const std::string& path);

// `text` as frames that are whole in themselves, so that pieces compressed apart can be joined. A compressed file
// should end with the frame of an empty text.
[[nodiscard]] std::string compress(std::string text, Compression how);

}  // namespace kindb
