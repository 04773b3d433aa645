#include "shell/import/sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/core/error.h"
#include "shell/import/cell.h"
#include "shell/session/text.h"
#include "sql/adapter/value.h"

namespace kindb::shell {
namespace {

using Cells = std::vector<std::string>;
using Grid = std::span<const Cells>;

size_t count_filled(const Cells& row) { return row.size() - std::ranges::count(row, ""); }

size_t count_split(Grid rows) {
  return std::ranges::count_if(rows, [](const Cells& row) { return row.size() > 1; });
}

// Whether the first row has no number, and has a word above a column of them.
bool heads_numbers(Grid rows) {
  if (rows.size() < 2 || std::ranges::any_of(rows[0], is_a_number)) return false;
  for (size_t column = 0; column < rows[0].size(); ++column) {
    size_t numbers = 0, words = 0;
    for (const Cells& row : rows.subspan(1)) {
      if (column < row.size() && !says_missing(row[column])) ++(is_a_number(row[column]) ? numbers : words);
    }
    if (numbers != 0 && words == 0 && !says_missing(rows[0][column])) return true;
  }
  return false;
}

// The header is the first row that is more than half full, unless it only groups the names in a fuller one below.
size_t find_header(Grid rows) {
  if (2 * count_split(rows) < rows.size()) return 0;  // one column
  size_t fullest = 0;
  for (const Cells& row : rows) fullest = std::max(fullest, count_filled(row));
  for (size_t at = 0; at + 1 < rows.size(); ++at) {
    const Cells& row = rows[at];
    const size_t filled = count_filled(row);
    const bool comment = row[0].starts_with('#') && row.size() != rows.back().size();
    const bool lacks_only_first = row[0].empty() && filled + 1 == fullest;  // as pandas and R head their row names
    if (comment || (2 * filled <= fullest && !lacks_only_first)) continue;
    if (count_filled(rows[at + 1]) <= filled || !heads_numbers(rows.subspan(at + 1))) return at;
  }
  return rows.empty() ? 0 : rows.size() - 1;
}

// A rule under the header, or a row of units that names none.
bool is_only_dashes(TableReader::Row row) {
  return row.size() > 1 && std::ranges::all_of(row, [](std::string_view cell) {
           return cell.find_first_not_of('-') == std::string_view::npos;
         });
}

// Excel obeys a first line such as sep=;
std::optional<char> declared_separator(const TableReader& reader) {
  const auto lines = reader.head(TableReader::kWholeLines);
  std::string first = lines.empty() ? "" : sql::lower_case(lines[0][0]);
  std::erase(first, '"');
  if (!first.starts_with("sep=") || first.size() > 5) return std::nullopt;
  return first.size() == 5 ? first[4] : '\t';  // a tab has been trimmed
}

// Commas and semicolons also occur within cells, as in 0,95 or a lineage, but then not in every row from the header on.
char find_separator(const TableReader& reader, const std::string& path) {
  size_t most_split = 0;
  for (const char separator : TableReader::kSeparators)
    most_split = std::max(most_split, count_split(reader.head(separator)));
  if (most_split == 0) return ',';
  std::string likely, best;
  size_t longest_even = 0;
  for (const char separator : TableReader::kSeparators) {
    const std::vector<Cells> rows = reader.head(separator);
    if (2 * count_split(rows) <= most_split) continue;
    if (separator == '\t') return separator;
    likely += separator;
    const Grid table = Grid(rows).subspan(find_header(rows));
    const bool even = std::ranges::all_of(table, [&](const Cells& row) { return row.size() == table[0].size(); });
    if (!even || table.size() < longest_even) continue;
    if (std::exchange(longest_even, table.size()) < table.size()) best.clear();
    best += separator;
  }
  if (best.empty()) best = likely;
  if (best.size() == 1) return best[0];
  throw InputError(fmt::format("{}:1: the cells could be separated by '{}' or by '{}'; say which with --separator",
                               path, best[0], best[1]));
}

}  // namespace

Sheet::Sheet(std::unique_ptr<ByteStream> bytes, const std::string& path, const Options& options)
    : reader_(std::move(bytes), path) {
  const std::optional<char> declared = declared_separator(reader_);
  separator_ = options.separator ? *options.separator : declared ? *declared : find_separator(reader_, path);
  std::vector<Cells> head = reader_.head(separator_);
  reader_.start(separator_);
  if (declared && !head.empty()) head.erase(head.begin()), reader_.next();
  if (head.empty()) {
    reader_.next();  // which fails if a quote has swallowed the rows
    throw InputError(path + ": the file holds no table");
  }
  if (options.header == 0) {
    name_columns(std::ranges::max(head, {}, &Cells::size).size());
    return;
  }
  rows_above_ = options.header ? *options.header - 1 : find_header(head);
  for (size_t row = 0; row <= rows_above_; ++row) {
    const TableReader::Row cells = next_in_utf8();
    if (cells.empty()) throw InputError(fmt::format("{}: the file ends before row {}", path, rows_above_ + 1));
    header_.assign(cells.begin(), cells.end());
  }
  if (const auto number = std::ranges::find_if(header_, is_a_number); number != header_.end() && !options.header) {
    fail(
        fmt::format("this should be the header, but it holds the number {}; give --header {} if it is, or --header 0 "
                    "if the file has none",
                    *number, rows_above_ + 1));
  }
  // A title is a phrase in one cell. Without numbers to show the header, anything else above it may be the real one.
  const auto may_be_header = [](const Cells& row) {
    return !row[0].starts_with('#') && (count_filled(row) > 1 || row[0].find(' ') == std::string::npos);
  };
  if (!options.header && std::ranges::any_of(Grid(head).first(rows_above_), may_be_header) &&
      !heads_numbers(Grid(head).subspan(rows_above_)))
    fail(fmt::format("this row or one above could be the header; give --header {} if it is this, and check --separator",
                     rows_above_ + 1));
  name_columns(header_.size());
}

// A name that the file itself uses is never given to another column.
void Sheet::name_columns(size_t count) {
  std::set<std::string> in_file, given;
  for (const std::string& name : header_) in_file.insert(sql::lower_case(name));
  for (size_t column = 0; column < count; ++column) {
    const std::string stem = is_named(column) ? header_[column] : fmt::format("column{}", column + 1);
    std::string name = stem;
    for (int copy = 2;; name = fmt::format("{}_{}", stem, copy++)) {
      const bool own = is_named(column) && name == stem;
      if ((own || !in_file.contains(sql::lower_case(name))) && given.insert(sql::lower_case(name)).second) break;
    }
    names_.push_back(name);
  }
}

TableReader::Row Sheet::next_in_utf8() {
  const TableReader::Row row = reader_.next();
  for (const std::string_view cell : row) {
    if (valid_utf8_bytes(cell) != cell.size())
      fail("this is not UTF-8; save the file as CSV UTF-8, or give --encoding, such as windows-1252");
  }
  return row;
}

TableReader::Row Sheet::next() {
  TableReader::Row row = next_in_utf8();
  while (is_only_dashes(row)) row = next_in_utf8();
  while (row.size() > names_.size() && row.back().empty()) row = row.first(row.size() - 1);
  if (row.size() > names_.size())
    fail(fmt::format("{} cells under a header of {}; is a separator not quoted?", row.size(), names_.size()));
  if (row.size() == 1 && names_.size() > 2)
    fail(fmt::format("one cell under a header of {}; is this a note, or is the file cut short?", names_.size()));
  if (row.size() > 1 && std::ranges::equal(row, header_)) fail("the header is repeated here");
  return row;
}

}  // namespace kindb::shell
