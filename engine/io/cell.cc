#include "engine/io/cell.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

namespace kindb {
namespace {

constexpr std::string_view kCellDigits = "0123456789";

bool take_prefix(std::string_view& text, std::string_view start) {
  const bool there = text.starts_with(start);
  if (there) text.remove_prefix(start.size());
  return there;
}

size_t move_digits(std::string_view& text, std::string& plain) {
  const size_t count = std::min(text.size(), text.find_first_not_of(kCellDigits));
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

void move_sign(std::string_view& text, std::string& plain) {
  if (take_prefix(text, "-") || take_prefix(text, "\u2212")) {
    plain += '-';
  } else {
    take_prefix(text, "+");
  }
}

// Returns false if a group is not of three digits.
bool move_thousands(std::string_view& text, char decimal_mark, std::string& plain) {
  for (const char* mark : {decimal_mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'", "\u2019"}) {
    if (!text.starts_with(mark)) continue;
    while (take_prefix(text, mark)) {
      if (move_digits(text, plain) != 3) return false;
    }
    break;
  }
  return true;
}

// As in 12E3. A program that writes an exponent gives it a sign, or the number a point.
bool is_plate_well(std::string_view cell) {
  const size_t letter = cell.find_first_not_of(kCellDigits);
  return letter != 0 && letter < cell.size() - 1 && cell[letter] == 'E' && cell.find_last_not_of(kCellDigits) == letter;
}

template <class T>
std::optional<T> parse_all(std::string_view text) {
  T number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Number> read_number(std::string_view cell, char decimal_mark) {
  if (!cell.empty() && is_plate_well(cell)) return std::nullopt;
  std::string plain;  // as C spells it
  move_sign(cell, plain);
  const bool zero_first = cell.starts_with('0');
  size_t digits = move_digits(cell, plain);
  if (zero_first && digits > 1) return std::nullopt;
  if (!zero_first && digits >= 1 && digits <= 3 && !move_thousands(cell, decimal_mark, plain)) return std::nullopt;
  if (cell.empty()) return parse_all<int64_t>(plain);
  if (take_prefix(cell, {&decimal_mark, 1})) {
    const size_t decimals = move_digits(cell, plain += '.');
    if (decimals == 0) return std::nullopt;
    digits += decimals;
  }
  if (take_prefix(cell, "e") || take_prefix(cell, "E")) {
    move_sign(cell, plain += 'e');
    if (move_digits(cell, plain) == 0) return std::nullopt;
  }
  if (digits == 0 || !cell.empty()) return std::nullopt;
  const double number = std::strtod(plain.c_str(), nullptr);  // from_chars would refuse an E-value of 1e-400
  return std::isfinite(number) ? std::optional<Number>(number) : std::nullopt;
}

std::optional<Number> read_number(std::string_view cell) {
  const std::optional<Number> by_point = read_number(cell, '.'), by_comma = read_number(cell, ',');
  if (by_point && by_comma && by_point != by_comma) return std::nullopt;
  return by_point ? by_point : by_comma;
}

bool is_a_number(std::string_view cell) { return read_number(cell, '.') || read_number(cell, ','); }

bool is_identifier(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const bool all_digits = cell.size() > 1 && cell.find_first_not_of(kCellDigits) == std::string_view::npos;
  return all_digits ? cell[0] == '0' || !parse_all<int64_t>(cell) : !cell.empty() && is_plate_well(cell);
}

bool is_missing(std::string_view cell) {
  static constexpr std::string_view kWords[] = {
      "-",    ".",    "?",       "na",      "n/a",          "#n/a",          "nan",           "nd",
      "null", "none", "missing", "unknown", "not provided", "not collected", "not applicable"};
  if (cell.empty()) return true;
  // This is asked of nearly every cell of a repertoire, and the first letter settles most.
  const int first = cell[0] | 0x20;
  if ((first >= '0' && first <= '9') || (first >= 'a' && first < 'm') || first == 't') return false;
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return word.size() == cell.size() && strncasecmp(word.data(), cell.data(), word.size()) == 0;
  });
}

}  // namespace kindb
