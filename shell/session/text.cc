#include "shell/session/text.h"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <cwchar>

namespace kindb::shell {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

}  // namespace

size_t count_letters(std::string_view text) { return std::ranges::count_if(text, Utf8::is_lead); }

std::string_view first_letters(std::string_view text, size_t count) {
  const auto* end = std::ranges::find_if(text, [&](char byte) { return Utf8::is_lead(byte) && count-- == 0; });
  return {text.begin(), end};
}

std::string_view last_letters(std::string_view text, size_t count) {
  const size_t letters = count_letters(text);
  return letters <= count ? text : text.substr(first_letters(text, letters - count).size());
}

size_t display_width(const std::string& text) {
  std::wstring wide(text.size(), 0);
  const size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  const int width = length <= wide.size() ? wcswidth(wide.data(), length) : -1;
  return width >= 0 ? width : count_letters(text);
}

bool is_name_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte >= 0x80 || byte == '_' || std::isalnum(byte) != 0;
}

std::optional<size_t> find_name(std::string_view sql, std::string_view name, size_t from) {
  for (size_t at = sql.find(name, from); at != std::string_view::npos; at = sql.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || !is_name_letter(sql[at - 1])) && (end == sql.size() || !is_name_letter(sql[end]))) return at;
  }
  return std::nullopt;
}

}  // namespace kindb::shell
