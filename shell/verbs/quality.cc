#include "shell/verbs/quality.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include "engine/io/table_reader.h"

namespace kindb::shell {
namespace {

using Cells = std::vector<std::string>;

// CheckM prints its table with two or more spaces between the columns, unless it is given --tab_table.
Cells cells_of(Cells row, char separator) {
  if (separator != TableReader::kWholeLines || row.empty()) return row;
  Cells cells;
  for (size_t begin = 0; (begin = row[0].find_first_not_of(' ', begin)) != std::string::npos;) {
    const size_t end = std::min(row[0].find("  ", begin), row[0].size());
    cells.push_back(row[0].substr(begin, end - begin));
    begin = end;
  }
  return cells;
}

struct QualityLayout {
  char separator;
  Cells header;
  size_t name;
  size_t completeness;
  size_t contamination;
};

std::optional<QualityLayout> layout_with(char separator, const Cells& header) {
  const auto column = [&](std::initializer_list<std::string_view> titles) {
    const auto is_wanted = [&](const std::string& cell) {
      return std::ranges::count(titles, sql::lower_case(cell)) != 0;
    };
    return static_cast<size_t>(std::ranges::find_if(header, is_wanted) - header.begin());
  };
  QualityLayout layout{separator, header, column({"name", "bin id", "genome"}),
                       column({"completeness", "completeness_general", "completeness_specific"}),
                       column({"contamination"})};
  if (layout.name == header.size()) layout.name = 0;
  if (std::max(layout.completeness, layout.contamination) == header.size()) return std::nullopt;
  return layout;
}

QualityLayout find_layout(const TableReader& reader, const std::string& path) {
  for (const char separator : std::string(TableReader::kSeparators) + TableReader::kWholeLines) {
    for (const Cells& row : reader.head(separator)) {
      if (auto layout = layout_with(separator, cells_of(row, separator))) return *layout;
    }
  }
  throw InputError(fmt::format("{} has no columns Completeness and Contamination, as CheckM's tables have", path));
}

double percentage_in(std::string cell, const TableReader& reader) {
  std::ranges::replace(cell, ',', '.');
  double number = -1;
  const char* end = cell.data() + cell.size();
  if (std::from_chars(cell.data(), end, number).ptr != end || !std::isfinite(number) || number < 0)
    reader.fail(fmt::format("{} is not a percentage", sql::quote_text(cell)));
  return number;
}

}  // namespace

std::string load_quality(Session& session, const std::string& path) {
  TableReader reader(open_bytes(path), path);
  const QualityLayout layout = find_layout(reader, path);
  session.query("CREATE TEMP TABLE IF NOT EXISTS quality_file(name TEXT, completeness REAL, contamination REAL)");
  const auto transaction = session.transaction();
  session.query("DELETE FROM temp.quality_file");
  sql::Statement insert = session.db().prepare("INSERT INTO temp.quality_file VALUES (?, ?, ?)");
  reader.start(layout.separator);
  bool below_header = false;
  for (TableReader::Row row; !(row = reader.next()).empty();) {
    session.poll();
    const Cells cells = cells_of({row.begin(), row.end()}, layout.separator);
    // Tables of several runs may have been joined, each with its header, its rules and CheckM's log lines.
    below_header = below_header || cells == layout.header;
    if (!below_header || cells == layout.header || cells.size() == 1) continue;
    if (cells.size() <= std::max({layout.name, layout.completeness, layout.contamination}))
      reader.fail("the row has fewer cells than the header");
    const double completeness = percentage_in(cells[layout.completeness], reader);
    insert.with(cells[layout.name], completeness, percentage_in(cells[layout.contamination], reader)).step();
  }
  session.commit();
  return "quality_file";
}

}  // namespace kindb::shell
