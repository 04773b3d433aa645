// What the text in a table's cell says. Sheets and repertoires agree on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace kindb {

inline constexpr std::string_view kDigits = "0123456789";

using Number = std::variant<int64_t, double>;

// The number in `cell` if decimals follow `decimal_mark`, a point or a comma. Thousands may be parted by the other
// mark, a space or an apostrophe. An identifier is not a number.
[[nodiscard]] std::optional<Number> read_number(std::string_view cell, char decimal_mark);
// The same where the cell shows the mark, as 1,234,567 and 12,5 do. Nothing for 1,234, which could be either.
[[nodiscard]] std::optional<Number> read_number(std::string_view cell);
[[nodiscard]] bool is_a_number(std::string_view cell);

// Digits that a number would not keep: 007, the plate well 12E3, or more than an integer holds.
[[nodiscard]] bool is_identifier(std::string_view cell);

// NA, None, unknown and the like, in any letter case.
[[nodiscard]] bool is_word_for_missing(std::string_view cell);
// Empty, or such a word. This is asked of nearly every cell of a repertoire, and the first letter settles most.
[[nodiscard]] inline bool is_missing(std::string_view cell) {
  if (cell.empty()) return true;
  const int first = cell[0] | 0x20;
  return (first == 'n' || first == 'm' || first == 'u' || first < '0' || first == '?') && is_word_for_missing(cell);
}

}  // namespace kindb
