#include "shell/import/column_type.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "sql/adapter/value.h"

namespace kindb::shell {
namespace {

constexpr std::string_view kDigits = "0123456789";

// As in "name", "Genome ID" and "SampleID", but not "acid".
bool ends_in_word(std::string_view name, std::string_view word) {
  if (!sql::lower_case(name).ends_with(word)) return false;
  const size_t start = name.size() - word.size();
  const auto letter = [&](size_t at) { return static_cast<unsigned char>(name[at]); };
  return start == 0 || std::isalpha(letter(start - 1)) == 0 ||
         (std::islower(letter(start - 1)) != 0 && std::isupper(letter(start)) != 0);
}

// In BLAST's "% id" and "pct_id", the word is short for identity.
bool is_header_of_names(std::string_view name) {
  const std::string lower = sql::lower_case(name);
  const bool percentage = lower.find('%') != std::string::npos || lower.starts_with("pct") || lower.starts_with("perc");
  return ends_in_word(name, "name") || (ends_in_word(name, "id") && !percentage);
}

// A number with more to it, such as 95%, 12 kb, $3, or an accountant's (5) and 5-.
bool is_dressed_number(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kSigns{"(", "<", ">", "~", "$", "\u20AC", "\u00A3"};
  const auto* sign = std::ranges::find_if(kSigns, [&](std::string_view one) { return cell.starts_with(one); });
  if (sign != kSigns.end()) cell.remove_prefix(sign->size());
  const size_t end = cell.find_last_of(kDigits) + 1;
  const std::string_view rest = cell.substr(end);
  const bool has_unit = rest == "%" || rest == "-" || (rest.starts_with(' ') && rest.size() <= 6);
  return (sign != kSigns.end() || has_unit) && is_a_number(cell.substr(0, end));
}

}  // namespace

ColumnSurvey::ColumnSurvey(std::string_view name, bool is_first)
    : is_called_name_(is_header_of_names(name)), is_first_(is_first) {}

void ColumnSurvey::add(std::string_view cell) {
  filled_ += cell.empty() ? 0 : 1;
  if (is_missing(cell)) return;
  ++values_;
  only_digits_ = only_digits_ && cell.find_first_not_of(kDigits, cell[0] == '-' ? 1 : 0) == std::string_view::npos;
  add_dotted(cell);
  const auto tally = [&](Reading& reading, char decimal_mark) {
    const std::optional<Number> number = read_number(cell, decimal_mark);
    reading.numbers += number ? 1 : 0;
    reading.has_fractions = reading.has_fractions || (number && std::holds_alternative<double>(*number));
    return number.has_value();
  };
  const bool by_point = tally(by_point_, '.'), by_comma = tally(by_comma_, ',');
  if (by_point || by_comma) {
    ++numbers_;
    has_comma_ = has_comma_ || cell.find(',') != std::string_view::npos;
    has_point_ = has_point_ || cell.find('.') != std::string_view::npos;
  } else {
    has_identifier_ = has_identifier_ || is_identifier(cell);
    dressed_ += is_dressed_number(cell) ? 1 : 0;
  }
}

void ColumnSurvey::add_dotted(std::string_view cell) {
  const size_t point = cell.find_first_not_of(kDigits), zeros = cell.size() - 1 - cell.find_last_not_of('0');
  const bool dotted = point != std::string_view::npos && point != 0 && cell[0] != '0' && cell[point] == '.' &&
                      cell.find_last_not_of(kDigits) == point;
  has_final_zero_ = has_final_zero_ || (dotted && zeros != 0 && !cell.ends_with(".0"));
  if (!all_dotted_and_distinct_) return;
  const auto spelling = static_cast<uint8_t>(1U << std::min<size_t>(zeros, 7));
  uint8_t& seen = spellings_[std::hash<std::string_view>()(cell.substr(0, cell.size() - zeros))];
  all_dotted_and_distinct_ = dotted && (seen & spelling) == 0;
  has_equal_numbers_ = has_equal_numbers_ || seen != 0;
  seen |= spelling;
}

// A column names the rows if its header says so, if it is the first, or if its values all differ, but only as text.
bool ColumnSurvey::names_rows() const {
  if (is_called_name_) return !only_digits_;
  return (is_first_ && has_final_zero_) || (all_dotted_and_distinct_ && has_equal_numbers_);
}

std::optional<char> ColumnSurvey::decimal_mark() const {
  if (by_point_.numbers == by_comma_.numbers) return std::nullopt;
  return by_point_.numbers > by_comma_.numbers ? '.' : ',';
}

std::optional<char> infer_decimal_mark(const ColumnSurvey& column, std::span<const ColumnSurvey> all, char separator) {
  if (column.decimal_mark()) return column.decimal_mark();
  if (!column.has_comma() && !column.has_point()) return '.';
  const auto is_used = [&](char mark) {
    return std::ranges::any_of(all, [&](const ColumnSurvey& other) {
      return other.is_numeric() && !other.names_rows() && other.decimal_mark() == mark;
    });
  };
  const bool points = is_used('.'), commas = is_used(',');
  if (points != commas) return points ? '.' : ',';
  // Programs write 1.234 all the time. Spreadsheets separate by semicolons just where that would be over a thousand.
  if (!commas && !column.has_comma() && separator != ';') return '.';
  return std::nullopt;
}

}  // namespace kindb::shell
