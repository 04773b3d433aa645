#include "shell/import/column_type.h"

#include <algorithm>

namespace kindb::shell {

void ColumnSurvey::add(std::string_view cell) {
  filled_ += cell.empty() ? 0 : 1;
  if (says_missing(cell)) return;
  ++values_;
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

std::optional<char> ColumnSurvey::decimal_mark() const {
  if (by_point_.numbers == by_comma_.numbers) return std::nullopt;
  return by_point_.numbers > by_comma_.numbers ? '.' : ',';
}

std::optional<char> infer_decimal_mark(const ColumnSurvey& column, std::span<const ColumnSurvey> all, char separator) {
  if (column.decimal_mark()) return column.decimal_mark();
  if (!column.has_comma() && !column.has_point()) return '.';
  const auto is_used = [&](char mark) {
    return std::ranges::any_of(
        all, [&](const ColumnSurvey& other) { return other.is_numeric() && other.decimal_mark() == mark; });
  };
  const bool points = is_used('.'), commas = is_used(',');
  if (points != commas) return points ? '.' : ',';
  // Programs write 1.234 all the time. Spreadsheets separate by semicolons just where that would be over a thousand.
  if (!commas && !column.has_comma() && separator != ';') return '.';
  return std::nullopt;
}

}  // namespace kindb::shell
