// Deciding which of a sheet's columns hold numbers, and how they are spelled.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "engine/io/cell.h"

namespace kindb::shell {

// What one column's cells look like, over the whole file.
class ColumnSurvey {
 public:
  ColumnSurvey(std::string_view name, bool is_first);

  void add(std::string_view cell);

  [[nodiscard]] bool is_empty() const { return filled_ == 0; }
  // At least half of its values are numbers, and none is an identifier such as 007.
  [[nodiscard]] bool is_numeric() const { return numbers_ != 0 && 2 * numbers_ >= values_ && !has_identifier_; }
  // Whether the column names the rows, and has a value such as 1280.10 that a number would change.
  [[nodiscard]] bool names_rows() const;
  [[nodiscard]] bool is_called_name() const { return is_called_name_; }
  [[nodiscard]] bool has_words() const { return numbers_ < values_; }
  [[nodiscard]] bool looks_numeric() const { return 2 * (numbers_ + dressed_) > values_ && !has_identifier_; }

  // The decimal mark that fits more of its cells, if one does: 1,234 fits both.
  [[nodiscard]] std::optional<char> decimal_mark() const;
  [[nodiscard]] bool has_fractions(char decimal_mark) const { return reading(decimal_mark).has_fractions; }
  [[nodiscard]] bool has_comma() const { return has_comma_; }
  [[nodiscard]] bool has_point() const { return has_point_; }

 private:
  struct Reading {
    size_t numbers = 0;
    bool has_fractions = false;
  };
  [[nodiscard]] const Reading& reading(char decimal_mark) const { return decimal_mark == '.' ? by_point_ : by_comma_; }
  void add_dotted(std::string_view cell);

  bool is_called_name_;
  bool is_first_;
  size_t filled_ = 0;
  size_t values_ = 0;  // filled, and not with NA or the like
  size_t numbers_ = 0;
  size_t dressed_ = 0;  // numbers with units or signs
  Reading by_point_;
  Reading by_comma_;
  bool has_identifier_ = false;
  bool has_comma_ = false;  // in a number
  bool has_point_ = false;
  bool only_digits_ = true;

  // While all values are like 1280.1 and differ: by a value's hash without its final zeros, a bit for each count of
  // them.
  std::unordered_map<size_t, uint8_t> spellings_;
  bool all_dotted_and_distinct_ = true;
  bool has_final_zero_ = false;
  bool has_equal_numbers_ = false;
};

// The decimal mark of a numeric column: by its own cells, or else by those of `all` numeric columns. Nothing if it
// cannot be told, and matters.
[[nodiscard]] std::optional<char> infer_decimal_mark(const ColumnSurvey& column, std::span<const ColumnSurvey> all,
                                                     char separator);

}  // namespace kindb::shell
