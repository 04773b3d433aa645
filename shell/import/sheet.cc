#include "shell/import/sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/words.h"
#include "engine/io/cell.h"
#include "shell/verbs/verb.h"
#include "sql/adapter/value.h"

namespace kindb::shell {
namespace {

using Cells = std::vector<std::string>;
using Grid = std::span<const Cells>;

size_t count_filled(const Cells& row) { return row.size() - std::ranges::count(row, ""); }

// Whether a row of words stands right above one with a number.
bool heads_numbers(Grid rows, size_t at) {
  return at + 1 < rows.size() && std::ranges::none_of(rows[at], is_a_number) &&
         std::ranges::any_of(rows[at + 1], is_a_number);
}

// The first row that is more than half full and no comment. Its first cell may be blank, as above pandas's row names.
size_t find_header(Grid rows) {
  const size_t fullest = count_filled(std::ranges::max(rows, {}, count_filled));
  const auto is_header = [&](const Cells& row) {
    const bool comment = row[0].starts_with('#') && row.size() != rows.back().size();
    return !comment && (2 * count_filled(row) > fullest || (row[0].empty() && fullest == 2));
  };
  const auto unsplit = static_cast<size_t>(std::ranges::count(rows, 1U, &Cells::size));
  return 2 * unsplit > rows.size() ? 0 : std::find_if(rows.begin(), rows.end() - 1, is_header) - rows.begin();
}

// A rule under the header, or QIIME's row of column types.
bool is_no_data(TableReader::Row row) {
  const auto is_dashes = [](std::string_view cell) { return cell.find_first_not_of('-') == std::string_view::npos; };
  return row.size() > 1 && (row[0] == "#q2:types" || std::ranges::all_of(row, is_dashes));
}

// Excel obeys a first line such as sep=;
std::optional<char> declared_separator(const TableReader& reader) {
  const auto lines = reader.head(TableReader::kWholeLines);
  std::string first = lines.empty() ? "" : sql::lower_case(lines[0][0]);
  std::erase(first, '"');
  if (!first.starts_with("sep=") || first.size() > 5) return std::nullopt;
  return first.size() == 5 ? first[4] : '\t';  // a tab has been trimmed
}

// The one that splits the most rows in succession: a comma in 0,95 does not split the header. Tabs count double, since
// cells seldom hold them.
char find_separator(const TableReader& reader, const std::string& path) {
  if (is_spaced_as_by_r(reader)) return ' ';
  std::map<size_t, std::string> by_rows{{0, ","}};
  for (const char separator : TableReader::kSeparators) {
    size_t longest = 0, run = 0;
    for (const Cells& row : reader.head(separator)) {
      run = row.size() > 1 ? run + 1 : 0;
      longest = std::max(longest, run);
    }
    by_rows[separator == '\t' ? 2 * longest : longest] += separator;
  }
  const auto& [rows, best] = *by_rows.rbegin();
  if (rows == 0 || best.size() == 1) return best[0];
  throw InputError(fmt::format("{}:1: the cells could be separated by '{}' or by '{}'; say which with --separator",
                               path, best[0], best[1]));
}

}  // namespace

Sheet::Sheet(std::unique_ptr<ByteStream> bytes, const std::string& path, const Options& options)
    : reader_(std::move(bytes), path, LineBlocks::kUsualBytes, options.encoding) {
  const std::optional<char> declared = declared_separator(reader_);
  separator_ = options.separator ? *options.separator : declared ? *declared : find_separator(reader_, path);
  std::vector<Cells> head = reader_.head(separator_);
  reader_.start(separator_);
  if (declared && !head.empty()) {
    head.erase(head.begin());
    reader_.next();
  }
  if (head.empty()) {
    reader_.next();  // which fails if a quote has swallowed the rows
    throw InputError(path + ": the file holds no table");
  }
  if (options.header != 0) read_header(head, options.header);
  name_columns(header_.empty() ? std::ranges::max(head, {}, &Cells::size).size() : header_.size());
}

void Sheet::read_header(Grid head, std::optional<size_t> given) {
  const size_t rows_above = given ? *given - 1 : find_header(head);
  for (size_t row = 0; row <= rows_above; ++row) {
    const TableReader::Row cells = reader_.next();
    if (cells.empty()) fail(fmt::format("the file ends before row {}", rows_above + 1));
    header_.assign(cells.begin(), cells.end());
  }
  if (!given) check_header(head, rows_above);
  const Grid below = head.subspan(std::min(rows_above + 1, head.size()));
  if (has_row_names(header_, below, separator_)) {
    header_.emplace(header_.begin());
    warnings_.emplace_back(
        "each row has one cell more than the header, so the first is taken as R's row name, column1");
  }
}

void Sheet::check_header(Grid head, size_t at) {
  if (const auto number = std::ranges::find_if(header_, is_a_number); number != header_.end()) {
    fail(
        fmt::format("this should be the header, but it holds the number {}; give --header {} if it is, or --header 0 "
                    "if the file has none",
                    *number, at + 1));
  }
  const auto is_title = [](const Cells& row) {
    return row[0].starts_with('#') || (count_filled(row) == 1 && row[0].find(' ') != std::string::npos);
  };
  const bool rival_above = !std::ranges::all_of(head.first(at), is_title) && !heads_numbers(head, at);
  const bool rival_below = heads_numbers(head, at + 1) && count_filled(head[at + 1]) > count_filled(header_);
  if (rival_above || rival_below)
    fail(fmt::format("this row or another could be the header; give --header {} if it is this, and check --separator",
                     at + 1));
  if (at != 0) warnings_.push_back("left out " + counted(at, "row") + " above the header");
}

// A name that the file itself uses is never given to another column.
void Sheet::name_columns(size_t count) {
  std::set<std::string> in_file, given;
  std::map<std::string, size_t> copies_of;
  for (const std::string& name : header_) in_file.insert(sql::lower_case(name));
  for (size_t column = 0; column < count; ++column) {
    const std::string stem = is_named(column) ? header_[column] : fmt::format("column{}", column + 1);
    std::string name = stem;
    for (size_t& copies = copies_of[sql::lower_case(stem)];; name = fmt::format("{}_{}", stem, ++copies + 1)) {
      const bool own = is_named(column) && name == stem;
      if ((own || !in_file.contains(sql::lower_case(name))) && given.insert(sql::lower_case(name)).second) break;
    }
    names_.push_back(name);
  }
}

TableReader::Row Sheet::next() {
  TableReader::Row row = reader_.next();
  while (is_no_data(row)) row = reader_.next();
  while (row.size() > names_.size() && row.back().empty()) row = row.first(row.size() - 1);
  if (row.size() > names_.size())
    fail(fmt::format("{} cells under a header of {}; is a separator not quoted?", row.size(), names_.size()));
  if (row.size() == 1 && names_.size() > 2)
    fail(fmt::format("one cell under a header of {}; is this a note, or is the file cut short?", names_.size()));
  if (row.size() > 1 && std::ranges::equal(row, header_)) fail("the header is repeated here");
  return row;
}

}  // namespace kindb::shell
