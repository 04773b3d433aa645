#include "shell/import/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "engine/core/error.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {

bool has_utf16_mark(std::string_view head) { return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"); }

std::string to_utf8(std::string bytes, const std::string& encoding, const std::string& path) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    sql::reject("--encoding", encoding, "one that `iconv -l` lists, such as windows-1252");
  const std::shared_ptr<void> converter(opened, iconv_close);
  std::string text;
  std::array<char, 4096> piece{};
  char* in = bytes.data();
  for (size_t left = bytes.size(); left != 0;) {
    char* out = piece.data();
    size_t room = piece.size();
    const bool failed = iconv(converter.get(), &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    text.append(piece.data(), out);
    if (failed)
      throw InputError(fmt::format("{}:{}: this is not {}", path, std::ranges::count(text, '\n') + 1, encoding));
  }
  return text;
}

}  // namespace kindb::shell
