#pragma once

#include <set>
#include <string>

#include "engine/io/cell.h"

namespace kindb::shell {

// What one column's cells look like, over the whole file.
struct ColumnSurvey {
  void add(std::string_view cell);

  [[nodiscard]] bool is_numeric() const { return numbers != 0 && 2 * numbers >= values && !has_identifier; }
  [[nodiscard]] bool has_units() const { return 2 * (numbers + with_units) > values && !has_identifier; }
  // Whether a number would change what could be an identifier: 1280.10, but also 98.50.
  [[nodiscard]] bool is_doubtful() const { return all_dotted && !with_final_zero.empty(); }
  // How many of three signs say that it is one: the first column, a header that ends in id or name, a value over 100.
  // None counts unless the column is doubtful, or has fractions under such a header.
  [[nodiscard]] int signs_of_identifiers(std::string_view header, bool is_first) const;

  bool is_empty = true;
  size_t values = 0;  // not counting NA and the like
  size_t numbers = 0;
  size_t with_units = 0;        // such as 95%, 12 kb or $3
  bool has_identifier = false;  // such as 007
  bool has_comma = false;
  double largest_fraction = 0;
  bool all_dotted = true;  // every number is one whole number, or two joined by a point: not 0.5, 1.05 or -1
  std::string with_final_zero;
  std::set<char> marks;           // the decimal marks that its numbers show; 1,234 shows none
  std::set<char> fraction_marks;  // those by which it has a fraction
};

}  // namespace kindb::shell
