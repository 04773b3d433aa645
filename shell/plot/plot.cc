// kindb plot refs.kindb refs.html
#include "shell/plot/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "engine/core/words.h"
#include "engine/io/staged_path.h"
#include "shell/plot/heat_map.h"
#include "shell/plot/histogram.h"
#include "shell/plot/read_report.h"
#include "shell/plot/stacked_bars.h"
#include "shell/verbs/alignment_cost.h"
#include "shell/verbs/receptor_tables.h"
#include "sql/connection/arguments.h"

namespace kindb::shell {
namespace {

constexpr size_t kMostPlotted = 1000;

// " AND column IN (...)" if --among was given. Without `chosen.`, a table that has no column `name` would
// silently take the outer query's, and match every row.
std::string only_among(const Given& given, std::string_view column) {
  if (!given.has("among")) return "";
  return fmt::format(
      " AND {0} IN (SELECT chosen.name FROM {1} chosen UNION SELECT genome_name(chosen.name) FROM {1} chosen)", column,
      sql::quote_name(given.text("among")));
}

// Sorted, so that the picture does not depend on the order of insertion.
std::vector<std::string> names_to_plot(Session& session, const Given& given, const std::string& table,
                                       std::string_view column, std::string_view things) {
  std::vector<std::string> names;
  session.query(fmt::format("SELECT DISTINCT {0} FROM {1} WHERE {0} NOT NULL{2} LIMIT {3}", column,
                            sql::quote_name(table), only_among(given, column), kMostPlotted + 1),
                [&](const sql::Statement& row) { names.emplace_back(row[0].text()); });
  if (names.empty()) throw InputError(fmt::format("{} has no {} to plot", table, things));
  if (names.size() > kMostPlotted) {
    throw InputError(fmt::format("a plot holds at most {} {}; choose some with --among and a table or view of names",
                                 kMostPlotted, things));
  }
  std::ranges::sort(names);
  return names;
}

// A symmetric matrix from the rows of `sql`, each of two names and a value. Pairs with no row get `absent`.
template <class T>
std::vector<T> read_square(Session& session, const std::vector<std::string>& names, const std::string& sql, T absent) {
  std::vector<T> square(names.size() * names.size(), absent);
  session.query(sql, [&](const sql::Statement& row) {
    const auto a = std::ranges::equal_range(names, row[0].text()), b = std::ranges::equal_range(names, row[1].text());
    if (a.empty() || b.empty() || row[2].is_null()) return;
    const size_t first = a.begin() - names.begin(), second = b.begin() - names.begin();
    square[first * names.size() + second] = square[second * names.size() + first] = static_cast<T>(row[2].real());
  });
  return square;
}

void grow_tree(HeatMap& map) {
  std::vector<float> distances;
  for (size_t row = 0; row < map.size(); ++row) {
    for (size_t column = row + 1; column < map.size(); ++column) {
      const double similarity = map.similarities[row * map.size() + column];
      distances.push_back(static_cast<float>(1 - (std::isnan(similarity) ? map.unrelated : std::min(similarity, 1.0))));
    }
  }
  map.tree = average_linkage(distances, map.size());
  map.order = leaf_order(map.tree, map.size());
}

// The least of 1, 2, 4, 6 or 8 times a power of ten that reaches `span`; its quarters make short labels.
double round_span(double span) {
  const double unit = std::pow(10, std::floor(std::log10(span)));
  return span <= unit ? unit : 2 * unit * std::ceil(span / unit / 2);
}

// The limit is in core seconds, so that the picture does not depend on the threads.
bool is_quick_to_align(Session& session, const std::string& table, const std::string& chosen) {
  constexpr double kMostCoreSeconds = 30;
  return estimate_alignment(session, table, chosen, kMostCoreSeconds).core_seconds <= kMostCoreSeconds;
}

HeatMap ani_map(Session& session, const Given& given, const std::string& table) {
  HeatMap map{.measure = "ANI", .percent = true, .names = names_to_plot(session, given, table, "name", "genomes")};
  const std::string chosen = only_among(given, "query") + only_among(given, "ref");
  const bool aligns = !given.has("sketch-only") && is_quick_to_align(session, table, chosen);
  map.similarities =
      read_square(session, map.names,
                  fmt::format("SELECT query, ref, {} FROM genome_pairs WHERE collection = {}{}",
                              aligns ? "coalesce(aligned_ani, ani)" : "ani", sql::quote_text(table), chosen),
                  std::nanf(""));
  map.title = fmt::format("ANI of {} in table {}{}", counted(map.size(), "genome"), table,
                          aligns ? "" : ", estimated from sketches");
  for (size_t row = 0; row < map.size(); ++row) map.similarities[row * (map.size() + 1)] = 1;
  float least = 0.999F;
  for (const float ani : map.similarities) least = std::fmin(least, ani);
  map.lowest = 1 - (least < 0.9F ? std::ceil((1.0 - least) / 0.04) * 0.04 : round_span(1.0 - least));
  // Sketches see no lower than about 75%. Counting unrelated pairs as 0 would flatten the rest of the tree.
  map.unrelated = std::min(0.75, map.lowest);
  grow_tree(map);
  return map;
}

HeatMap overlap_map(Session& session, const Given& given, const std::string& table) {
  const auto distance = sql::parse_integer<uint32_t>("--distance", given.text("distance", "0"));
  const std::string measure = sql::lower_case(given.text("measure", distance == 0 ? "morisita_horn" : "product"));
  HeatMap map{.measure = measure, .names = names_to_plot(session, given, table, "repertoire", "repertoires")};
  map.title =
      fmt::format("Overlap of {} in table {} at distance {}", counted(map.size(), "repertoire"), table, distance);
  TablesFromFiles tables(session);
  map.scores =
      read_square(session, map.names,
                  fmt::format("SELECT a, b, score FROM receptor_overlap({}, {}) WHERE measure = {}{}",
                              sql::quote_text(table), distance, sql::quote_text(measure),
                              given.conditions({"metric", "genes", "chains"}) + tables.germline_conditions(given)),
                  0.0);
  double most = 0;
  for (size_t row = 0; row < map.size(); ++row) {
    for (size_t column = 0; column < map.size(); ++column) {
      const double own = std::sqrt(map.scores[row * (map.size() + 1)] * map.scores[column * (map.size() + 1)]);
      const double similarity = own > 0 ? map.scores[row * map.size() + column] / own : 0;
      map.similarities.push_back(static_cast<float>(similarity));
      if (row != column) most = std::max(most, similarity);
    }
  }
  // Repertoires share little, so the scale ends at the closest pair rather than at the diagonal.
  map.highest = most > 0 ? std::min(round_span(most), 1.0) : 1;
  if (measure == "morisita_horn" || measure.ends_with("jaccard")) {
    map.scores.clear();
  } else {
    map.measure += ", normalised";
  }
  grow_tree(map);
  return map;
}

bool has_column(Session& session, const std::string& table, std::string_view column) {
  return !session.db().value("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", table, column).is_null();
}

bool has_overlap_flags(const Given& given) {
  return std::ranges::any_of(std::array{"distance", "metric", "genes", "measure", "chains", "germline", "organism"},
                             [&](const char* flag) { return given.has(flag); });
}

HeatMap map_of_chosen_table(Session& session, const Given& given) {
  const bool wants_overlap = has_overlap_flags(given);
  if (!wants_overlap) {
    const std::string genomes = find_table(session, given, "genomes").value_or("genomes");
    if (has_column(session, genomes, "sketch")) return ani_map(session, given, genomes);
  }
  const std::string receptors = find_table(session, given, "receptors").value_or("receptors");
  if (has_column(session, receptors, "repertoire")) return overlap_map(session, given, receptors);
  if (wants_overlap) throw InputError("--distance, --metric, --genes and --measure need a receptors table");
  throw InputError("there is no genomes or receptors table" + (given.has("table") ? " named " + receptors : ""));
}

// A table of what `classify` printed, or of filter_report's rows.
ReadReport report_in(Session& session, const std::string& table) {
  ReadReport report;
  session.query(
      "SELECT sample, reference, unique_reads, shared_reads FROM " + sql::quote_name(table) + " ORDER BY 1, 2",
      [&](const sql::Statement& row) { report.add(row); });
  if (report.samples.empty()) throw InputError(table + " has no samples to plot");
  return report;
}

void plot(Session& session, const Given& given) {
  const std::string path = given.text("output");
  PlotFile file(session, path);
  if (given.has("profile")) {
    const StackedBars bars = bars_of_profile(session, given);
    file.draw(bars);
    return tell(fmt::format("wrote {}: {}", path, bars.title));
  }
  if (given.has("by")) throw InputError("--by needs --profile");
  if (given.has("table") && has_column(session, given.text("table"), "unique_reads")) {
    const ReadReport report = report_in(session, given.text("table"));
    file.draw(report);
    return tell(fmt::format("wrote {}: {}", path, report.title()));
  }
  if (given.has("nearest")) {
    if (has_overlap_flags(given)) throw InputError("--nearest excludes the options for overlap");
    const NearestHistogram histogram(session, given, choose_table(session, given, "receptors"));
    file.draw(histogram);
    return tell(fmt::format("wrote {}: {}", path, histogram.title));
  }
  if (given.has("threshold") || given.has("one-donor")) throw InputError("--threshold and --one-donor need --nearest");
  const HeatMap map = map_of_chosen_table(session, given);
  file.draw(map);
  tell(fmt::format("wrote {}: {}", path, map.title));
}

bool is_to_be_svg(Session& session, const std::string& path) {
  const std::string suffix = sql::lower_case(std::filesystem::path(path).extension().string());
  if (suffix != ".svg" && suffix != ".html") sql::reject("the output", path, "a name ending in .svg or .html");
  session.registry().connection->require_safe_to_overwrite(path);
  return suffix == ".svg";
}

}  // namespace

PlotFile::PlotFile(Session& session, const std::string& path)
    : session_(session), is_svg_(is_to_be_svg(session, path)), file_(path) {}

Verb plot_verb() {
  std::vector<std::string> measures = overlap_measures();
  measures.insert(measures.end(), {"abundance", "sequence_abundance"});
  return {
      .name = "plot",
      .summary = "Draw a heat map of genomes or repertoires, or a bar chart of a profile",
      .description =
          "The heat map shows the ANI of each pair of genomes, or the overlap of each pair of repertoires, beside a "
          "tree. If --table names a saved report of classify, that is drawn as bars.",
      .examples = {"kindb plot refs.kindb refs.html", "kindb plot tcr.kindb overlap.svg --distance 1"},
      .parameters = joined(
          {{{"output", Parameter::kPositional, Operand::file("OUTPUT"), "This is the .svg or .html file to write."},
            {"table", Parameter::kOption, Operand::table(),
             "Draw this table. The default is the table of genomes, or else that of receptors."},
            {"among", Parameter::kOption, Operand::table(),
             fmt::format("Draw only the names that this table or view lists. A plot holds at most {}.", kMostPlotted)},
            sketch_only_parameter(),
            {"profile", Parameter::kOption, Operand::table_or_file(),
             "Draw this saved output of profile as stacked bars."},
            {"by", Parameter::kOption, Operand::text("COLUMN"),
             "With --profile, group the genomes by this column, such as genus."},
            {"measure", Parameter::kOption, Operand::one_of(std::move(measures)),
             "Show this value. The default is abundance for a profile. For repertoires it is morisita_horn at distance "
             "0, and otherwise product."},
            {"distance", Parameter::kOption, Operand::text("N"),
             "Let two receptors match if they are at most this far apart. The default is 0."}},
           receptor_distance_parameters(),
           {{"nearest",
             Parameter::kFlag,
             {},
             "For B cells, draw a histogram of each junction's distance to its nearest neighbour, to choose a "
             "threshold for clones."},
            {"threshold", Parameter::kOption, Operand::text("FRACTION"), "With --nearest, mark this threshold."},
            {"one-donor",
             Parameter::kFlag,
             {},
             "With --nearest, take all the repertoires as coming from one donor."}}}),
      .run = plot};
}

}  // namespace kindb::shell
