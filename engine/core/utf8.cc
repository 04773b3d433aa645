#include "engine/core/utf8.h"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>

#include <cstdint>
#include <cstring>

namespace kindb {

size_t valid_utf8_bytes(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* letter = at;
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, end))) return letter - text.data();
  }
  return text.size();
}

// Nearly all text is ASCII, which this loop shows a vector at a time.
bool is_ascii(std::string_view text) {
  uint64_t bits = 0;
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return (bits & 0x8080808080808080) == 0;
}

bool is_utf8(std::string_view text) { return is_ascii(text) || valid_utf8_bytes(text) == text.size(); }

std::string as_utf8(std::string_view text) {
  std::string valid;
  for (;;) {
    const size_t count = valid_utf8_bytes(text);
    valid += text.substr(0, count);
    if (count == text.size()) return valid;
    valid += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[count]));
    text.remove_prefix(count + 1);
  }
}

}  // namespace kindb
