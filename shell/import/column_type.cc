#include "shell/import/column_type.h"

#include <algorithm>
#include <cctype>

#include "sql/adapter/value.h"

namespace kindb::shell {

void ColumnSurvey::add(std::string_view cell) {
  is_empty = is_empty && cell.empty();
  if (is_missing(cell)) return;
  ++values;
  const std::optional<Number> by_point = read_number(cell, '.'), by_comma = read_number(cell, ',');
  if (!by_point && !by_comma) {
    has_identifier = has_identifier || is_identifier(cell);
    const size_t first = cell.find_first_of(kDigits), end = cell.find_last_of(kDigits) + 1;
    const auto is_letter = [&](size_t at) { return at < cell.size() && std::isalpha(cell[at] & 0xFF) != 0; };
    with_units += end != 0 && !is_letter(0) && !is_letter(end) && is_a_number(cell.substr(first, end - first)) ? 1 : 0;
    return;
  }
  ++numbers;
  if (!by_point || !by_comma) marks.insert(by_point ? '.' : ',');
  if (by_point && std::holds_alternative<double>(*by_point)) fraction_marks.insert('.');
  if (by_comma && std::holds_alternative<double>(*by_comma)) fraction_marks.insert(',');
  has_comma = has_comma || cell.find(',') != std::string_view::npos;
  all_dotted = all_dotted && cell.find_first_not_of("0123456789.") == std::string_view::npos && cell[0] > '0' &&
               cell.find(".0") == std::string_view::npos;
  if (!by_point || cell.find('.') == std::string_view::npos) return;
  largest_fraction = std::max(largest_fraction, std::get<double>(*by_point));
  if (cell.ends_with('0')) with_final_zero = cell;
}

int ColumnSurvey::signs_of_identifiers(std::string_view header, bool is_first) const {
  const std::string lower = ' ' + sql::lower_case(header);
  const bool is_called_so = lower.ends_with("name") || header.ends_with("ID") ||
                            (lower.ends_with("id") && std::isalpha(static_cast<unsigned char>(lower.end()[-3])) == 0);
  const int signs = (is_called_so ? 1 : 0) + (is_first ? 1 : 0) + (largest_fraction > 100 ? 1 : 0);
  return is_doubtful() || (is_called_so && signs > 1 && largest_fraction > 0) ? signs : 0;
}

}  // namespace kindb::shell
