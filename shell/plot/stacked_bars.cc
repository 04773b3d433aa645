#include "shell/plot/stacked_bars.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <functional>
#include <map>
#include <numeric>

#include "engine/core/words.h"
#include "engine/io/table_reader.h"
#include "sql/connection/arguments.h"
#include "sql/connection/table_names.h"

namespace kindb::shell {
namespace {

constexpr std::array<std::string_view, 2> kStackedMeasures{"abundance", "sequence_abundance"};

using Cells = std::vector<std::string>;
using CellsVisitor = std::function<void(const Cells&)>;

// Both give the header and then each row.
void read_table_cells(Session& session, const std::string& name, const CellsVisitor& visit) {
  sql::Statement rows =
      session.db().prepare("SELECT * FROM " + sql::resolve_table(*session.registry().connection, name));
  Cells cells(rows.column_count());
  for (int column = 0; column < rows.column_count(); ++column) cells[column] = rows.column_name(column);
  for (visit(cells); rows.step(); visit(cells)) {
    for (int column = 0; column < rows.column_count(); ++column) cells[column] = rows[column].text();
  }
}

void read_file_cells(const std::string& path, const CellsVisitor& visit) {
  const auto is_header = [](const Cells& row) { return std::ranges::count(row, "sample", sql::lower_case) != 0; };
  TableReader reader(open_bytes(path), path);
  const auto separator = std::ranges::find_if(
      TableReader::kSeparators, [&](char one) { return std::ranges::any_of(reader.head(one), is_header); });
  if (separator == TableReader::kSeparators.end()) return visit({});
  reader.start(*separator);
  Cells header;
  for (TableReader::Row row; !(row = reader.next()).empty();) {
    Cells cells(row.begin(), row.end());
    if (header.empty() && is_header(cells)) {
      visit(header = cells);
    } else if (!header.empty() && cells != header) {  // several runs' tables may have been joined
      cells.resize(header.size());
      visit(cells);
    }
  }
}

double share_in(std::string cell, const std::string& where) {
  std::ranges::replace(cell, ',', '.');
  double share = -1;
  const char* end = cell.data() + cell.size();
  if (std::from_chars(cell.data(), end, share).ptr != end || !(share >= 0 && share <= 1))
    sql::reject(where, cell, "from 0 to 1");
  return share;
}

}  // namespace

StackedBars bars_of_profile(Session& session, const Given& given) {
  constexpr size_t kMostBars = 1000;
  const std::string name = given.text("profile");
  const std::string by = given.text("by", "ref");
  const std::string measure(
      kStackedMeasures.at(sql::choose("--measure", given.text("measure", "abundance"), kStackedMeasures)));
  StackedBars bars;
  std::map<std::string, std::map<size_t, double>> by_group;
  std::vector<size_t> places;
  const auto add = [&](const Cells& cells) {
    session.poll();
    if (places.empty()) {
      for (const std::string& column : Cells{"sample", "ref", sql::lower_case(by), measure}) {
        places.push_back(std::ranges::find(cells, column, sql::lower_case) - cells.begin());
        if (places.back() != cells.size()) continue;
        const bool is_grouping = places.size() == 3;
        throw InputError(fmt::format("{} has no column {}; {}", name, column,
                                     is_grouping ? "`kindb profile --with TABLE` adds the columns of a taxonomy"
                                                 : "give what `kindb profile` prints without --wide or --all"));
      }
      return;
    }
    const size_t sample = std::ranges::find(bars.samples, cells[places[0]]) - bars.samples.begin();
    if (sample == kMostBars) throw InputError(fmt::format("a plot holds at most {} samples", kMostBars));
    if (sample == bars.samples.size()) bars.samples.push_back(cells[places[0]]);
    if (cells[places[1]].empty()) return;  // the unexplained part
    const std::string& group = cells[places[2]];
    by_group[group.empty() ? "no " + by : group][sample] += share_in(cells[places[3]], measure + " in " + name);
  };
  if (name == "-" || std::filesystem::exists(name)) {
    read_file_cells(name, add);
  } else {
    read_table_cells(session, name, add);
  }
  if (bars.samples.empty()) throw InputError(fmt::format("{} has no samples to plot", name));

  std::multimap<double, std::string> most_first;
  for (const auto& [group, shares] : by_group) {
    const auto less = [](double sum, const auto& entry) { return sum - entry.second; };
    most_first.emplace(std::accumulate(shares.begin(), shares.end(), 0.0, less), group);
  }
  bars.shares.assign(bars.samples.size(), std::vector<double>(by_group.size()));
  for (const auto& [total, group] : most_first) {
    for (const auto& [sample, share] : by_group[group]) bars.shares[sample][bars.groups.size()] = share;
    bars.groups.push_back(group);
  }
  for (size_t sample = 0; sample < bars.samples.size(); ++sample) {
    if (std::accumulate(bars.shares[sample].begin(), bars.shares[sample].end(), 0.0) > 1.001)
      throw InputError(fmt::format("the {} of {} sums to more than 1; is the sample in {} twice?", measure,
                                   bars.samples[sample], name));
  }
  bars.title = fmt::format("{} in {}", measure == "abundance" ? "Abundance" : "Share of the bases",
                           counted(bars.samples.size(), "sample"));
  return bars;
}

}  // namespace kindb::shell
