// kindb list | remove
#include <fmt/ranges.h>
#include <sqlite3.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/core/words.h"
#include "engine/io/line_reader.h"
#include "engine/io/sources.h"
#include "shell/verbs/verb.h"
#include "sql/genomes/taxonomy.h"
#include "sql/receptors/origins.h"

namespace kindb::shell {
namespace {

struct TableOfKind {
  std::string name;
  std::string kind;
};

// The table that --table names, or else all of kindb's.
std::vector<TableOfKind> tables_in_question(Session& session, const Given& given) {
  std::vector<TableOfKind> tables;
  const std::string wanted = given.text("table");
  sql::Statement rows =
      session.db().prepare("SELECT name, kind FROM kindb_tables WHERE ?1 = '' OR name = ?1 COLLATE NOCASE");
  for (rows.with(wanted); rows.step();) tables.push_back({std::string(rows[0].text()), std::string(rows[1].text())});
  if (tables.empty() && !wanted.empty())
    throw InputError(fmt::format("there is no table of genomes, k-mers or receptors called {}", wanted));
  return tables;
}

void list_contents(Session& session, const Given& given) {
  const std::vector<TableOfKind> tables = tables_in_question(session, given);
  if (tables.size() != 1) {
    session.print(
        "SELECT object AS name, max(iif(property = 'kind', value, NULL)) AS kind, max(iif(property = 'rows', value, "
        "NULL)) AS rows FROM kindb_info WHERE property IN ('kind', 'rows') GROUP BY object");
    if (!tables.empty()) tell("to list what one of these tables holds, give --table");
    return;
  }
  const std::string table = sql::quote_name(tables[0].name);
  if (tables[0].kind == "genomes") {
    session.print(
        fmt::format("SELECT name, bases, contigs, round(gc, 4) AS gc, kmers, path FROM {} ORDER BY name", table));
  } else if (tables[0].kind == "receptors") {
    session.print(
        fmt::format("SELECT repertoire, count(*) AS receptors, sum(count) AS count FROM {} GROUP BY 1", table));
  } else {
    session.print("SELECT id, path, contigs, letters, kmers FROM " + table);
  }
}

TableOfKind table_to_remove_from(Session& session, const Given& given) {
  std::vector<TableOfKind> tables = tables_in_question(session, given);
  const auto is_filter = [](const TableOfKind& table) { return table.kind == "kmer_filter"; };
  if (std::erase_if(tables, is_filter) != 0 && tables.empty())
    throw InputError(
        "nothing can be removed from a filter, since its rows share their bits; drop it and build it again");
  if (tables.empty()) throw InputError("this database has no genomes or receptors");
  std::vector<std::string> names;
  std::ranges::transform(tables, std::back_inserter(names), &TableOfKind::name);
  if (names.size() > 1)
    throw InputError(
        fmt::format("this database has several tables ({}); choose one with --table", fmt::join(names, ", ")));
  return tables[0];
}

// The names in a table, and the ways in which a user may point at them.
class StoredNames {
 public:
  void add(const std::string& name, std::string_view path) {
    names_.insert(name);
    if (!path.empty()) names_by_path_.emplace(path, name);
  }

  // `word` is a name, or else the file that it came from, a pattern or an @list of these. Throws if it means nothing.
  void choose(const std::string& word, std::set<std::string>& chosen, bool in_list = false) const {
    if (names_.contains(word)) {
      chosen.insert(word);
      return;
    }
    if (word.starts_with('@') && !in_list) {
      LineReader lines(open_bytes(word.substr(1)), word.substr(1));
      while (const auto line = lines.next()) choose(std::string(*line), chosen, /*in_list=*/true);
      return;
    }
    std::vector<std::string> found;
    for (auto [entry, end] = names_by_path_.equal_range(absolute_path(word)); entry != end; ++entry)
      found.push_back(entry->second);
    if (found.empty()) {
      std::ranges::copy_if(names_, std::back_inserter(found),
                           [&](const std::string& name) { return sqlite3_strglob(word.c_str(), name.c_str()) == 0; });
    }
    if (found.empty())
      throw InputError(fmt::format("nothing is called {}, so nothing was removed; see `kindb list`", word));
    chosen.insert(found.begin(), found.end());
  }

 private:
  std::set<std::string> names_;
  std::multimap<std::string, std::string> names_by_path_;
};

void remove_named(Session& session, const Given& given) {
  const auto transaction = session.transaction();
  const auto [name, kind] = table_to_remove_from(session, given);
  const bool genomes = kind == "genomes";
  const std::string table = sql::quote_name(name), column = genomes ? "name" : "repertoire";
  // `add` keeps this table beside it, but a user may have one of that name instead.
  const std::string companion = std::string(name).append(genomes ? sql::kTaxonomySuffix : sql::kOriginsSuffix);
  const bool has_companion = genomes ? sql::taxon_is_of_stored_genome(session.db(), "main", companion).has_value()
                                     : sql::is_origins_table(session.db(), sql::quote_name(companion));
  StoredNames stored;
  const auto add = [&](const sql::Statement& row) { stored.add(std::string(row[0].text()), row[1].text()); };
  session.query(
      fmt::format("SELECT DISTINCT {0}, {1} FROM {2} WHERE {0} NOT NULL", column, genomes ? "path" : "NULL", table),
      add);
  if (!genomes && has_companion) session.query("SELECT repertoire, path FROM " + sql::quote_name(companion), add);
  std::set<std::string> chosen;
  for (const std::string& word : given.list("names")) stored.choose(word, chosen);
  std::vector<std::string> quoted;
  std::ranges::transform(chosen, std::back_inserter(quoted), sql::quote_text);
  const std::string condition = fmt::format("WHERE {} IN ({})", column, fmt::join(quoted, ", "));
  if (given.has("dry-run")) {
    session.print(fmt::format("SELECT DISTINCT {} FROM {} {} ORDER BY 1", column, table, condition));
    return;
  }
  session.query(fmt::format("DELETE FROM {} {}", table, condition));
  const int64_t rows = session.db().value("SELECT changes()").integer();
  if (has_companion) session.query(fmt::format("DELETE FROM {} {}", sql::quote_name(companion), condition));
  session.commit();
  tell(fmt::format(
      "removed {} from {}",
      genomes ? counted(rows, "genome") : counted(chosen.size(), "repertoire") + " of " + counted(rows, "receptor"),
      name));
}

}  // namespace

std::vector<Verb> content_verbs() {
  const Parameter table{"table", Parameter::kOption, Operand::table(), "Use this table. The default is the only one."};
  return {
      {.name = "list",
       .summary = "List the genomes, repertoires or references in a database",
       .description = "If the database has several such tables, they are listed instead, and --table chooses one.",
       .examples = {"kindb list refs.kindb"},
       .parameters = {table},
       .run = list_contents},
      {.name = "remove",
       .summary = "Remove genomes or repertoires from a database",
       .description = "If one of the names matches nothing, nothing is removed. Nothing can be removed from a filter.",
       .examples = {"kindb remove refs.kindb lambda 'vdv*'"},
       .parameters = {{"names",
                       Parameter::kPositionals,
                       {.label = "NAME...", .paths = Operand::kFiles, .names_stored_rows = true},
                       "Each is a name, the file that was added, a quoted pattern, or @list.txt for a list of these."},
                      {"dry-run", Parameter::kFlag, {}, "Only list what would be removed."},
                      table},
       .run = remove_named}};
}

}  // namespace kindb::shell
