// Text in the encodings that spreadsheets save.
#pragma once

#include <string>
#include <string_view>

namespace kindb::shell {

[[nodiscard]] bool has_utf16_mark(std::string_view head);

// `encoding` is one of iconv's names. Throws InputError, which names `path`, if the bytes are not in it.
[[nodiscard]] std::string to_utf8(std::string bytes, const std::string& encoding, const std::string& path);

}  // namespace kindb::shell
