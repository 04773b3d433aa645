// kindb annotate sample.csv --reference vdjdb.tsv --chains paired
#include <fmt/ranges.h>

#include <filesystem>

#include "engine/core/words.h"
#include "shell/verbs/receptor_tables.h"
#include "sql/connection/table_names.h"

namespace kindb::shell {
namespace {

// The catalogue's only receptors table, apart from `other`. Otherwise `flag` must name one.
std::string only_receptors_table(Session& session, const std::string& other, std::string_view flag) {
  const std::vector<std::string> names = session.texts(fmt::format(
      "SELECT name FROM kindb_tables WHERE kind = 'receptors' AND name != {} COLLATE NOCASE", sql::quote_text(other)));
  if (names.size() == 1) return names[0];
  throw InputError(names.empty() ? fmt::format("annotate needs {}", flag)
                                 : fmt::format("choose {} among the tables {}", flag, fmt::join(names, ", ")));
}

std::string reference_table(Session& session, const Given& given, TablesFromFiles& tables) {
  std::string named = given.text("reference");
  if (!given.has("reference")) return only_receptors_table(session, given.text("table"), "--reference");
  if (sql::find_table(*session.registry().connection, named)) return named;
  if (is_catalogue(named)) throw InputError("a database comes first, as in: kindb annotate refs.kindb sample.csv");
  if (!std::filesystem::exists(named)) throw InputError(fmt::format("there is no table or file called {}", named));
  return tables.receptors("reference", {{{"files", {named}}}});
}

bool has_cells(Session& session, const std::string& table) {
  return !session.db().value("SELECT 1 FROM " + stored_rows_of(session, table) + " WHERE cell NOT NULL").is_null();
}

// Joins the rows of the chains that matched, as sa and sb for the cell `s`. The plus keeps SQLite to the index of
// cells.
std::string join_chains(const std::string& quoted_table, char cell, char end) {
  return fmt::format(
      " LEFT JOIN {0} {1}a ON {1}a.cell = {1}.cell AND {1}a.repertoire IS {1}.repertoire AND +{1}a.cdr3 = "
      "p.{2}_alpha_cdr3"
      " LEFT JOIN {0} {1}b ON {1}b.cell = {1}.cell AND {1}b.repertoire IS {1}.repertoire AND +{1}b.cdr3 = p.{2}_cdr3",
      quoted_table, cell, end);
}

}  // namespace

void annotate_receptors(Session& session, const Given& given) {
  if (given.has("files") && given.has("table")) throw InputError("the sample is either files or a --table");
  static_cast<void>(file_conditions(given));  // refuses them without files
  TablesFromFiles tables(session);
  std::string options = nearness_conditions(given) + tables.germline_conditions(given);
  const std::string reference = reference_table(session, given, tables);
  if (given.has("only") && given.has("other-among")) throw InputError("--only excludes --other-among");
  if (given.has("only"))
    options += " AND other_among = " + sql::quote_text(tables.rows_where(reference, given.text("only")));
  const std::string sample = given.has("files") ? tables.receptors("sample", given)
                             : given.has("table")
                                 ? given.text("table")
                                 : only_receptors_table(session, reference, "a sample: files, or a --table");

  // Each column's expression and name.
  using Columns = std::vector<std::pair<std::string_view, std::string>>;
  Columns columns{{"p.a_id", "id"}, {"s.repertoire", "repertoire"}, {"s.cell", "cell"}};
  const Columns of_cells{{"p.a_alpha_cdr3", "alpha_cdr3"},
                         {"sa.v", "alpha_v"},
                         {"sa.j", "alpha_j"},
                         {"p.a_cdr3", "beta_cdr3"},
                         {"sb.v", "beta_v"},
                         {"sb.j", "beta_j"},
                         {"p.distance", "distance"},
                         {"p.alpha_distance", "alpha_distance"},
                         {"p.beta_distance", "beta_distance"},
                         {"p.b_id", "reference_id"},
                         {"p.b_alpha_cdr3", "reference_alpha_cdr3"},
                         {"ra.v", "reference_alpha_v"},
                         {"ra.j", "reference_alpha_j"},
                         {"p.b_cdr3", "reference_beta_cdr3"},
                         {"rb.v", "reference_beta_v"},
                         {"rb.j", "reference_beta_j"}};
  const Columns of_chains{{"s.cdr3", "cdr3"},
                          {"s.v", "v"},
                          {"s.j", "j"},
                          {"s.count", "count"},
                          {"p.distance", "distance"},
                          {"p.b_id", "reference_id"},
                          {"r.cdr3", "reference_cdr3"},
                          {"r.v", "reference_v"},
                          {"r.j", "reference_j"}};
  const Columns& own = pairs_chains(given) ? of_cells : of_chains;
  columns.insert(columns.end(), own.begin(), own.end());
  columns.emplace_back("r.repertoire", "reference_repertoire");
  std::vector<std::string> selected;
  std::set<std::string> names;
  for (const auto& [expression, name] : columns) {
    selected.push_back(fmt::format("{} AS {}", expression, name));
    names.insert(name);
  }

  const std::string samples = stored_rows_of(session, sample);
  const std::string references = stored_rows_of(session, reference);
  const std::string sql = fmt::format(
      "SELECT {}{} FROM receptor_pairs p CROSS JOIN {} s ON s.id = p.a_id CROSS JOIN {} r ON r.id = p.b_id{} WHERE "
      "collection = {} AND other = {}{} GROUP BY p.a_id, p.distance, p.b_id ORDER BY p.a_id, p.distance, p.b_id",
      fmt::join(selected, ", "), extra_columns(session, reference, "r", names, "reference_"), samples, references,
      pairs_chains(given) ? join_chains(samples, 's', 'a') + join_chains(references, 'r', 'b') : "",
      sql::quote_text(sample), sql::quote_text(reference), options);
  size_t matched = 0;
  std::optional<int64_t> last_id;
  const size_t rows = session.print(sql, [&](const sql::Statement& row) {
    matched += last_id != row[0].integer() ? 1 : 0;
    last_id = row[0].integer();
  });
  tell(fmt::format("{} matched, in {}", counted(matched, pairs_chains(given) ? "cell" : "receptor"),
                   counted(rows, "row")));
  if (!given.has("chains") && has_cells(session, sample) && has_cells(session, reference))
    tell("single chains were compared, and many match by chance; --chains paired compares each cell's two");
}

}  // namespace kindb::shell
