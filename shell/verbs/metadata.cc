#include "shell/verbs/metadata.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sql/catalogue/collection.h"

namespace kindb::shell {
namespace {

std::vector<std::string> column_names(Session& session, const std::string& select) {
  const sql::Statement statement = session.db().prepare(select);
  std::vector<std::string> names;
  names.reserve(statement.column_count());
  for (int column = 0; column < statement.column_count(); ++column) names.emplace_back(statement.column_name(column));
  return names;
}

std::string take_key_column(std::vector<std::string>& columns) {
  auto key = std::ranges::find(columns, "name", sql::lower_case);
  if (key == columns.end()) key = columns.begin();
  std::string name = *key;
  columns.erase(key);
  return name;
}

}  // namespace

std::string select_with_metadata(Session& session, const Given& given, const GenomeListing& listing) {
  const auto select = [&](std::string_view more_columns, std::string_view joins) {
    return fmt::format("SELECT {}{} FROM {}{} WHERE {} ORDER BY {}", listing.columns, more_columns, listing.function,
                       joins, listing.conditions, listing.order);
  };
  if (!given.has("with")) return select("", "");
  const std::string sheet = sql::resolve_table(*session.registry().connection, given.text("with"));
  const std::string genomes =
      sql::resolve_table(*session.registry().connection, choose_table(session, given, "genomes"));
  std::vector<std::string> columns = column_names(session, "SELECT * FROM " + sheet);
  const std::string key = take_key_column(columns);

  // The sheet's columns are renamed, so that none can be mistaken for one of the function's.
  std::string renamed = fmt::format(
      "SELECT CAST(iif(CAST({0} AS TEXT) IN (SELECT name FROM {1}), {0}, genome_name({0})) AS TEXT) AS sheet_key",
      sql::quote_name(key), genomes);
  for (size_t at = 0; at < columns.size(); ++at)
    renamed += fmt::format(", {} AS sheet_{}", sql::quote_name(columns[at]), at + 1);
  renamed += " FROM " + sheet;
  if (session.value(fmt::format("SELECT 1 FROM ({}) WHERE sheet_key IN (SELECT name FROM {})", renamed, genomes))
          .is_null())
    tell(fmt::format("warning: the column {} of {} names none of the genomes", key, given.text("with")));

  std::set<std::string> taken{"query_id", "ref_id"};
  for (const std::string& name : column_names(session, select("", ""))) taken.insert(name);
  std::string shown;
  std::string joins;
  for (const std::string_view genome : listing.genome_columns) {
    joins += fmt::format(" LEFT JOIN kindb_sheet {0}_sheet ON {0}_sheet.sheet_key = {0}", genome);
    for (size_t at = 0; at < columns.size(); ++at) {
      std::string title = listing.genome_columns.size() > 1 ? fmt::format("{}_{}", genome, columns[at]) : columns[at];
      while (!taken.insert(sql::lower_case(title)).second) title.insert(0, given.text("with") + '_');
      shown += fmt::format(", {}_sheet.sheet_{} AS {}", genome, at + 1, sql::quote_name(title));
    }
  }
  return fmt::format("WITH kindb_sheet AS MATERIALIZED ({}) {}", renamed, select(shown, joins));
}

}  // namespace kindb::shell
