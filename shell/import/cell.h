// What the text in a spreadsheet's cell says.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace kindb::shell {

using Number = std::variant<int64_t, double>;

// The number in `cell` if decimals follow `decimal_mark`, a point or a comma. Thousands may be parted by the other
// mark, a space or an apostrophe. An identifier is not a number.
[[nodiscard]] std::optional<Number> read_number(std::string_view cell, char decimal_mark);
[[nodiscard]] bool is_a_number(std::string_view cell);

// Digits that a number would not keep: 007, or more than an integer holds.
[[nodiscard]] bool is_identifier(std::string_view cell);

// Empty, or NA or the like, which among numbers means that there is none.
[[nodiscard]] bool says_missing(std::string_view cell);

// A number with more to it, such as 95%, 12 kb, $3, or an accountant's (5) and 5-.
[[nodiscard]] bool is_dressed_number(std::string_view cell);

}  // namespace kindb::shell
