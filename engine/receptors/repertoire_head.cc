#include "engine/receptors/repertoire_head.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/io/cell.h"
#include "engine/receptors/column_clues.h"

namespace kindb {
namespace {

using HeadRow = std::vector<std::string>;

bool holds_junction(const HeadRow& row) { return std::ranges::any_of(row, lists_junctions); }

bool holds_receptor(const HeadRow& row) {
  return holds_junction(row) ||
         std::ranges::any_of(row, [](std::string_view cell) { return segment_of_call(cell) != 0; });
}

// SAMPLE and PEPTIDE are spelt with amino acids too.
bool is_bare_peptide(std::string_view cell) {
  return looks_like_peptide(cell) && !has_lower_case(cell) && !is_any_of(cell.substr(0, 3), {"tcr", "pep", "sam"});
}

bool is_unlike_a_name(std::string_view cell) { return is_bare_peptide(cell) || is_a_number(cell); }

// How much a row looks like a header.
size_t weigh_names(const HeadRow& row, const ChosenColumns& chosen) {
  constexpr size_t kLongestName = 64;
  size_t weight = 0;
  for (const std::string& name : row) {
    if (name.empty() || name.size() > kLongestName) continue;
    const ColumnClues clues(name, {});
    const bool names_cdr3 = clues.is_named_cdr3() || std::ranges::count(chosen.names[ChosenColumns::kCdr3], name) != 0;
    weight += names_cdr3 ? 3 : clues.as_gene('V') || clues.as_gene('J') || clues.as_count() ? 2 : 0;
  }
  return weight;
}

// The first lines as one separator splits them, and the row that is most like their header.
struct SplitHead {
  SplitHead(const TableReader& table, char separator, const ChosenColumns& chosen)
      : separator(separator), rows(table.head(separator)) {
    // Titles and comments above a header are few.
    constexpr size_t kMostAbove = 40;
    const size_t first_receptor = std::ranges::find_if(rows, holds_receptor) - rows.begin();
    if (first_receptor == 0 && !rows.empty()) score = 2 * rows[0].size();
    for (size_t row = 0; row < std::min(first_receptor, kMostAbove); ++row) {
      const size_t filled = rows[row].size() - std::ranges::count(rows[row], "");
      const size_t width_below = rows[std::min(first_receptor, rows.size() - 1)].size();
      const size_t names = weigh_names(rows[row], chosen);
      const bool last_above = row + 1 == first_receptor && first_receptor < rows.size() &&
                              std::ranges::none_of(rows[row], is_unlike_a_name);
      // A row of unknown names is no header, unless it is the first or stands just above the receptors.
      const size_t own = names == 0 && row != 0 && !last_above
                             ? 0
                             : 2 * (std::min(filled, width_below) + names) + (last_above ? 1 : 0);
      if (own <= score) continue;
      score = own;
      rows_to_skip = row + 1;
    }
  }

  char separator;
  std::vector<HeadRow> rows;
  size_t rows_to_skip = 0;  // 0 if there is no header
  size_t score = 0;
};

// Whether the file is a table, or a list under a name for CDR3s.
bool take_as_table(const TableReader& table, const ChosenColumns& chosen, RepertoireHead& head) {
  std::vector<SplitHead> splits;
  for (const char separator : TableReader::kSeparators) splits.emplace_back(table, separator, chosen);
  if (is_spaced_as_by_r(table)) splits = {SplitHead(table, ' ', chosen)};
  const SplitHead& best = *std::ranges::max_element(splits, {}, &SplitHead::score);
  const RepertoireLayout::Rows rows = best.rows;
  size_t skipped = best.rows_to_skip;
  HeadRow header = skipped != 0 ? rows[skipped - 1] : HeadRow();
  const bool one_column = std::ranges::all_of(rows, [](const HeadRow& row) { return row.size() == 1; });
  if (rows.empty() || (one_column && weigh_names(header, chosen) == 0 && chosen.names[ChosenColumns::kCdr3].empty()))
    return false;

  head.header = header;
  if (skipped != 0 && has_row_names(header, rows.subspan(skipped), best.separator)) header.insert(header.begin(), "");
  head.layout = RepertoireLayout::find(header, rows.subspan(skipped), chosen);
  if (head.layout.chains.empty()) return false;
  // A first row whose CDR3 has unusual ends is no header.
  const std::string& name = head.layout.names[head.layout.chains[0].cdr3s[0].number];
  if (skipped != 0 && is_bare_peptide(name) && weigh_names(header, chosen) == 0) {
    head.header.clear();
    head.layout = RepertoireLayout::find({}, rows, chosen);
    skipped = 0;
  }
  const size_t own_names = weigh_names(head.header, chosen);
  for (const HeadRow& row : rows.subspan(skipped)) {
    if (own_names != 0 && row != head.header && !holds_receptor(row) && std::ranges::none_of(row, is_a_number) &&
        weigh_names(row, chosen) >= own_names)
      throw InputError("has two different headers; were two files joined?");
  }
  head.separator = best.separator;
  head.rows_to_skip = skipped;
  return !head.layout.chains.empty();
}

// Whether a list's first line is unlike the CDR3s below it.
bool is_title(std::string_view line, const ColumnClues& below) {
  if (ColumnClues(line, {}).is_named_sequence()) return true;
  if (below.values.empty() || looks_like_junction(line)) return false;
  if (is_cdr3_text(line, /*with_marks=*/true) && has_lower_case(line) &&
      std::ranges::none_of(below.values, has_lower_case))
    return true;
  const bool like_cdr3 = is_any_of(line.substr(0, 2), {"ca", "cs"}) ||
                         (looks_like_peptide(line) && !is_any_of(line.substr(0, 3), {"tcr"}));
  return !like_cdr3 && (below.mostly(looks_like_junction) || below.lacks_ends());
}

// Whether the file is a plain list. R quotes each line, and a spreadsheet may add empty cells.
bool take_as_list(const TableReader& table, const Sample& file, RepertoireHead& head) {
  const auto lines = table.head(TableReader::kWholeLines);
  const bool decorated = std::ranges::any_of(
      lines, [](const HeadRow& line) { return line[0].find_last_of("\",;\t") + 1 == line[0].size(); });
  head.separator = !decorated ? TableReader::kWholeLines : lines[0][0].ends_with(';') ? ';' : ',';
  const auto rows = table.head(head.separator);
  std::vector<std::string_view> cells;
  for (const HeadRow& row : rows) {
    if (!is_missing(row[0])) cells.emplace_back(row[0]);
  }
  head.header.clear();
  head.rows_to_skip = 0;
  if (!cells.empty()) {
    const bool titled = cells[0] == rows[0][0] && is_title(cells[0], ColumnClues("", {cells.begin() + 1, cells.end()}));
    head.rows_to_skip = titled ? 1 : 0;
    if (!titled && !is_cdr3_text(cells[0], /*with_marks=*/true)) return false;
    // A list of samples or genes may be all letters too.
    const auto is_like_cdr3 = [](std::string_view text) {
      return looks_like_junction(text) ||
             (!has_lower_case(text) && (looks_like_peptide(text) || text.starts_with("CA")));
    };
    const ColumnClues clues("", {cells.begin() + (titled ? 1 : 0), cells.end()});
    if (file.in_directory && !clues.mostly(is_like_cdr3)) return false;
  }
  if (head.rows_to_skip != 0) head.header = rows[0];
  head.layout = RepertoireLayout::find(HeadRow{"cdr3"}, std::span(rows).subspan(head.rows_to_skip), {});
  if (head.rows_to_skip != 0)
    head.layout.warnings.push_back(fmt::format("its first line, '{:.60}', is taken as a header", cells[0]));
  return true;
}

// Under any separator, so that a repertoire that could not be read is not passed over.
bool shows_junctions(const TableReader& table) {
  return std::ranges::any_of(TableReader::kSeparators, [&](char separator) {
    return std::ranges::any_of(table.head(separator), holds_junction);
  });
}

}  // namespace

RepertoireHead::RepertoireHead(const TableReader& table, const Sample& file, const ChosenColumns& chosen) {
  const auto fail = [&](std::string_view cause) { throw InputError(fmt::format("{}: {}", file.paths[0], cause)); };
  bool readable = false;
  try {
    readable = take_as_table(table, chosen, *this) || take_as_list(table, file, *this);
  } catch (const InputError& error) {
    fail(error.what());
  }
  if (!readable && file.in_directory && !shows_junctions(table)) throw SideFile(file.paths[0] + ": has no CDR3s");
  for (const std::vector<std::string>& names : chosen.names) {
    for (const std::string& name : names) {
      if (chosen.required && !name.empty() && !layout.column_named(name))
        fail(fmt::format("has no column '{}'; it has {:.500}", name, fmt::to_string(fmt::join(layout.names, ", "))));
    }
  }
  if (!readable) {
    fail(fmt::format(
        "has no CDR3 column, and is no plain list of CDR3s: it begins '{:.60}'; --column cdr3=NAME names one",
        table.head(TableReader::kWholeLines).at(0).at(0)));
  }
}

}  // namespace kindb
