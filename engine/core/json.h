#pragma once

#include <string>
#include <string_view>

#include "engine/core/utf8.h"

namespace kindb {

// Appends `text` as a JSON string, which is valid UTF-8 whatever bytes the text holds.
inline void append_json(std::string& json, std::string_view text) {
  if (!is_utf8(text)) return append_json(json, as_utf8(text));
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
