#pragma once

#include <optional>

#include "engine/io/table_reader.h"

namespace kindb::shell {

// A CSV or TSV file as a spreadsheet saves it. Its separator and its header are found by content, and what stands above
// the header is passed over. What cannot be told is an InputError that names the line and the option that settles it.
class Sheet {
 public:
  struct Options {
    std::optional<char> separator;
    std::optional<size_t> header;  // its place among the rows that are not empty, from 1; 0 if there is none
    std::string encoding;
  };

  Sheet(std::unique_ptr<ByteStream> bytes, const std::string& path, const Options& options);

  [[nodiscard]] char separator() const { return separator_; }
  // Distinct in any letter case. One that the header leaves blank is `column` and its number.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool is_named(size_t column) const { return column < header_.size() && !header_[column].empty(); }
  // What was left out or inferred around the header.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // No longer than names(), and perhaps shorter. Valid until the next call; empty at the end.
  TableReader::Row next();
  // Throws about the last row.
  [[noreturn]] void fail(std::string_view cause) const { reader_.fail(cause); }

 private:
  void read_header(std::span<const std::vector<std::string>> head, std::optional<size_t> given);
  // Throws unless the row `at` is the only one that could be the header.
  void check_header(std::span<const std::vector<std::string>> head, size_t at);
  void name_columns(size_t count);

  TableReader reader_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::vector<std::string> names_;
  std::vector<std::string> warnings_;
};

}  // namespace kindb::shell
