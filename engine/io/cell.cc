#include "engine/io/cell.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

namespace kindb {
namespace {

bool take_prefix(std::string_view& text, std::string_view start) {
  const bool there = text.starts_with(start);
  if (there) text.remove_prefix(start.size());
  return there;
}

size_t move_digits(std::string_view& text, std::string& plain) {
  const size_t count = std::min(text.size(), text.find_first_not_of(kDigits));
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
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

std::optional<int64_t> parse_whole(std::string_view digits) {
  int64_t number = 0;
  const auto status = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec;
  return status == std::errc() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Number> read_number(std::string_view cell, char decimal_mark) {
  if (is_identifier(cell)) return std::nullopt;
  std::string plain;  // as C spells it
  if (!take_prefix(cell, "+") && (take_prefix(cell, "-") || take_prefix(cell, "\u2212"))) plain = "-";
  const bool zero_first = cell.starts_with('0');
  const size_t digits = move_digits(cell, plain);
  if (zero_first && digits > 1) return std::nullopt;
  if (!zero_first && digits >= 1 && digits <= 3 && !move_thousands(cell, decimal_mark, plain)) return std::nullopt;
  if (cell.empty()) return parse_whole(plain);
  if (take_prefix(cell, {&decimal_mark, 1})) {
    plain += '.';
    if (move_digits(cell, plain) == 0) return std::nullopt;
  }
  if (!cell.empty() && cell[0] != 'e' && cell[0] != 'E') return std::nullopt;
  char* end = nullptr;
  const double number = std::strtod((plain += cell).c_str(), &end);  // from_chars would refuse an E-value of 1e-400
  return *end == '\0' && std::isfinite(number) ? std::optional<Number>(number) : std::nullopt;
}

std::optional<Number> read_number(std::string_view cell) {
  const std::optional<Number> by_point = read_number(cell, '.'), by_comma = read_number(cell, ',');
  if (by_point && by_comma && by_point != by_comma) return std::nullopt;
  return by_point ? by_point : by_comma;
}

bool is_a_number(std::string_view cell) { return read_number(cell, '.') || read_number(cell, ','); }

bool is_identifier(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.size() < 2) return false;
  const size_t letter = cell.find_first_not_of(kDigits);
  if (letter == std::string_view::npos) return cell[0] == '0' || !parse_whole(cell);
  // A program that writes an exponent gives it a sign, or the number a point.
  return letter != 0 && letter < cell.size() - 1 && cell[letter] == 'E' && cell.find_last_not_of(kDigits) == letter;
}

bool is_word_for_missing(std::string_view cell) {
  static constexpr std::string_view kWords[] = {
      "-",    ".",    "?",       "na",      "n/a",          "#n/a",          "nan",           "nd",
      "null", "none", "missing", "unknown", "not provided", "not collected", "not applicable"};
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return std::ranges::equal(word, cell, {}, {}, [](unsigned char letter) { return std::tolower(letter); });
  });
}

}  // namespace kindb
