#pragma once

#include <string>
#include <string_view>

namespace kindb {

// Appends `text` as a JSON string.
inline void append_json(std::string& json, std::string_view text) {
  json += '"';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      json.append(letter < 16 ? "\\u000" : "\\u001").push_back("0123456789abcdef"[letter % 16]);
    } else {
      if (letter == '"' || letter == '\\') json += '\\';
      json += letter;
    }
  }
  json += '"';
}

}  // namespace kindb
