#include "shell/import/sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "engine/core/error.h"
#include "engine/io/cell.h"
#include "shell/verbs/verb.h"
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
      if (column < row.size() && !is_missing(row[column])) ++(is_a_number(row[column]) ? numbers : words);
    }
    if (numbers != 0 && words == 0 && !is_missing(rows[0][column])) return true;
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

// The first rows, if they begin with # and hold no number, as QIIME's row of column types does. Where the other rows
// begin with # too, it is part of their names.
size_t count_comments(Grid rows) {
  const auto first = std::ranges::find_if(
      rows, [](const Cells& row) { return !row[0].starts_with('#') || std::ranges::any_of(row, is_a_number); });
  return first == rows.end() || first->front().starts_with('#') ? 0 : first - rows.begin();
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
  if (is_spaced_as_by_r(reader)) return ' ';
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
  if (const auto number = std::ranges::find_if(header_, is_a_number); number != header_.end() && !given) {
    fail(
        fmt::format("this should be the header, but it holds the number {}; give --header {} if it is, or --header 0 "
                    "if the file has none",
                    *number, rows_above + 1));
  }
  // A title is a phrase in one cell. Without numbers to show the header, anything else above it may be the real one.
  const auto may_be_header = [](const Cells& row) {
    return !row[0].starts_with('#') && (count_filled(row) > 1 || row[0].find(' ') == std::string::npos);
  };
  if (!given && std::ranges::any_of(head.first(rows_above), may_be_header) && !heads_numbers(head.subspan(rows_above)))
    fail(fmt::format("this row or one above could be the header; give --header {} if it is this, and check --separator",
                     rows_above + 1));
  if (rows_above != 0 && !given) warnings_.push_back("left out " + counted(rows_above, "row") + " above the header");
  const Grid below = head.subspan(std::min(rows_above + 1, head.size()));
  const size_t comments = count_comments(below);
  for (size_t row = 0; row < comments; ++row) reader_.next();
  if (comments != 0) warnings_.push_back("left out " + counted(comments, "comment") + " below the header");
  if (has_row_names(header_, below.subspan(comments), separator_)) {
    header_.emplace(header_.begin());
    warnings_.emplace_back(
        "each row has one cell more than the header, so the first is taken as R's row name, column1");
  }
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
  while (is_only_dashes(row)) row = reader_.next();
  while (row.size() > names_.size() && row.back().empty()) row = row.first(row.size() - 1);
  if (row.size() > names_.size())
    fail(fmt::format("{} cells under a header of {}; is a separator not quoted?", row.size(), names_.size()));
  if (row.size() == 1 && names_.size() > 2)
    fail(fmt::format("one cell under a header of {}; is this a note, or is the file cut short?", names_.size()));
  if (row.size() > 1 && std::ranges::equal(row, header_)) fail("the header is repeated here");
  return row;
}

}  // namespace kindb::shell
