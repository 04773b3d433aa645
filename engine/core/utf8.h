// File names and titles may hold any bytes, while JSON, SVG and tables promise UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace kindb {

// The number of bytes before the first that is not valid UTF-8.
[[nodiscard]] size_t valid_utf8_bytes(std::string_view text);
[[nodiscard]] bool is_utf8(std::string_view text);
[[nodiscard]] bool is_ascii(std::string_view text);

// `text` with each byte that is not UTF-8 spelled out, as in M\xfcller, so that different names stay different.
[[nodiscard]] std::string as_utf8(std::string_view text);

}  // namespace kindb
