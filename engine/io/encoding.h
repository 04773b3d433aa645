#pragma once

#include "engine/io/byte_stream.h"

namespace kindb {

// `bytes` converted to UTF-8 as they are read. A byte-order mark declares their encoding; otherwise it is `encoding`,
// which is one of iconv's names, or empty for UTF-8. That passes through unchecked. Failures are InputErrors that name
// `path`, the line and --encoding.
[[nodiscard]] std::unique_ptr<ByteStream> to_utf8(std::unique_ptr<ByteStream> bytes, const std::string& encoding,
                                                  const std::string& path);

// What to say of text that is not in the encoding that it was taken to have.
[[nodiscard]] std::string wrong_encoding(std::string_view encoding);

}  // namespace kindb
