#include "engine/receptors/head.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/error.h"

namespace kindb {
namespace {

using HeadRows = std::span<const std::vector<std::string>>;

std::vector<std::string_view> values_in(HeadRows rows, size_t column) {
  std::vector<std::string_view> values;
  for (const auto& row : rows) {
    if (column < row.size() && !is_missing(row[column])) values.emplace_back(row[column]);
  }
  return values;
}

bool looks_like_junction(std::string_view text) {
  return text.size() >= 5 && is_cdr3_text(text, /*with_marks=*/false) && (text.front() | 0x20) == 'c' &&
         ((text.back() | 0x20) == 'f' || (text.back() | 0x20) == 'w');
}

bool looks_like_nucleotides(std::string_view text) {
  return text.size() >= 15 && text.find_first_not_of("ACGTNacgtn") == std::string_view::npos &&
         std::ranges::all_of(std::array{"Aa", "Cc", "Gg", "Tt"},
                             [&](const char* base) { return text.find_first_of(base) != std::string_view::npos; });
}

bool has_lower_case(std::string_view text) {
  return std::ranges::any_of(text, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

// The header is the row, and the separator the one, that gives the most columns of known names.
bool find_header(const TableReader& table, RepertoireHead& head) {
  for (const char separator : TableReader::kSeparators) {
    const auto rows = table.head(separator);
    for (size_t row = 0; row < rows.size(); ++row) {
      RepertoireLayout layout(rows[row]);
      const bool better =
          std::pair(layout.recognised, rows[row].size()) > std::pair(head.layout.recognised, head.header.size());
      if (layout.chains.empty() || (head.rows_to_skip != 0 && !better)) continue;
      head.separator = separator, head.rows_to_skip = row + 1, head.header = rows[row], head.layout = std::move(layout);
    }
  }
  return head.rows_to_skip != 0;
}

// R quotes each line, and a spreadsheet may add empty cells.
void take_as_list(const TableReader& table, const std::string& path, RepertoireHead& head) {
  const auto rows = table.head(TableReader::kWholeLines);
  const std::vector<std::string_view> lines = values_in(rows, 0);
  if (lines.empty()) return;
  const std::string_view first = lines[0], cell = first.substr(0, first.find_last_not_of("\",;") + 1);
  if (!is_cdr3_text(cell.substr(cell.starts_with('"') ? 1 : 0), /*with_marks=*/true)) {
    throw InputError(
        fmt::format("{}: has no CDR3 column (looked for {}), and is no plain list of CDR3s: it begins '{}'", path,
                    RepertoireLayout::cdr3_names(), first.substr(0, 60)));
  }
  if (cell != first) head.separator = first.ends_with(';') ? ';' : ',';
  if (lines.size() > 1 && first == rows[0][0] && has_lower_case(first) && !looks_like_junction(cell) &&
      std::none_of(lines.begin() + 1, lines.end(), has_lower_case)) {
    head.rows_to_skip = 1;
    head.warnings.push_back(fmt::format("{}: its first line, '{}', is taken as a header", path, first.substr(0, 60)));
  }
}

}  // namespace

bool is_cdr3_text(std::string_view text, bool with_marks) {
  return std::ranges::all_of(text, [&](char letter) {
    return static_cast<unsigned char>((letter | 0x20) - 'a') < 26 ||
           (with_marks && std::string_view("*_?~#.").find(letter) != std::string_view::npos);
  });
}

RepertoireHead::RepertoireHead(const TableReader& table, const std::string& path) {
  if (!find_header(table, *this)) take_as_list(table, path, *this);
  const auto rows = table.head(separator);
  const HeadRows above = HeadRows(rows).first(rows_to_skip), below = HeadRows(rows).subspan(rows_to_skip);
  for (const auto& row : above) {
    if (const auto cdr3 = std::ranges::find_if(row, looks_like_junction); cdr3 != row.end())
      throw InputError(fmt::format("{}: the CDR3 {} stands above the header; were two files joined?", path, *cdr3));
  }
  for (RepertoireLayout::Chain& chain : layout.chains) {
    // Some tools write whole junctions under the name of the CDR3, which itself hardly ever begins with C.
    const auto bare = chain.bare_cdr3.empty() ? std::vector<std::string_view>() : values_in(below, chain.bare_cdr3[0]);
    if (!bare.empty() && 2 * std::ranges::count_if(bare, looks_like_junction) >= std::ssize(bare))
      chain.junction.push_back(std::exchange(chain.bare_cdr3, {})[0]);
    const auto cdr3s = chain.junction.empty() ? bare : values_in(below, chain.junction[0]);
    if (2 * std::ranges::count_if(cdr3s, looks_like_nucleotides) > std::ssize(cdr3s))
      throw InputError(fmt::format("{}: its CDR3s are in nucleotides; amino acids are needed, in a column named {}",
                                   path, RepertoireLayout::cdr3_names()));
  }
  // One file's counts must be in one unit.
  const auto filled =
      std::ranges::find_if(layout.count, [&](size_t column) { return !values_in(below, column).empty(); });
  if (!layout.count.empty()) layout.count = {filled != layout.count.end() ? *filled : layout.count[0]};
  for (const size_t column : layout.shares) {
    if (layout.count.empty() && layout.cell.empty())
      warnings.push_back(fmt::format("{}: has no column of counts, and {} is not used as one, so each row counts 1",
                                     path, header[column]));
  }
}

}  // namespace kindb
