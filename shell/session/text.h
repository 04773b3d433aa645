// UTF-8 text, letter by letter.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kindb::shell {

[[nodiscard]] size_t count_letters(std::string_view text);
// At most `count` of them.
[[nodiscard]] std::string_view first_letters(std::string_view text, size_t count);
[[nodiscard]] std::string_view last_letters(std::string_view text, size_t count);

// In a terminal's columns.
[[nodiscard]] size_t display_width(const std::string& text);

// Whether SQL allows it in a name without quotes.
[[nodiscard]] bool is_name_letter(char letter);
// The first place from `from` on where `name` is not part of a longer name.
[[nodiscard]] std::optional<size_t> find_name(std::string_view sql, std::string_view name, size_t from = 0);

}  // namespace kindb::shell
