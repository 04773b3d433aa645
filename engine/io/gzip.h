#pragma once

#include <string_view>

#include "engine/io/byte_stream.h"

namespace kindb {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

// Inflates every member of a gzip or BGZF stream, checking each one's CRC and length. `path` is for messages.
[[nodiscard]] std::unique_ptr<ByteStream> inflate_gzip(std::unique_ptr<ByteStream> compressed, std::string path);

}  // namespace kindb
