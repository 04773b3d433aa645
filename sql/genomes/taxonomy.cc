#include "sql/genomes/taxonomy.h"

#include <fmt/format.h>

#include <vector>

namespace kindb::sql {
namespace {

std::vector<std::string> tables_that_end_in(Database db, const std::string& schema, std::string_view suffix) {
  std::vector<std::string> tables;
  Statement rows = db.prepare(
      fmt::format("SELECT name FROM {}.sqlite_master WHERE type = 'table' AND name GLOB '*' || ?", quote_name(schema)));
  for (rows.with(suffix); rows.step();) tables.emplace_back(rows[0].text());
  return tables;
}

void forget_taxa_of_deleted_genomes(Database copy) {
  for (const std::string& table : tables_that_end_in(copy, "main", kTaxonomySuffix)) {
    if (const auto is_stored = taxon_is_of_stored_genome(copy, "main", table))
      copy.execute(fmt::format("DELETE FROM {} WHERE NOT ({})", quote_name(table), *is_stored));
  }
}

}  // namespace

std::optional<std::string> taxon_is_of_stored_genome(Database db, const std::string& schema, const std::string& table) {
  if (!table.ends_with(kTaxonomySuffix)) return std::nullopt;
  const OwnedValue definition = db.value(
      fmt::format("SELECT sql FROM {}.sqlite_master WHERE name = ? COLLATE NOCASE", quote_name(schema)), table);
  if (!definition.text().ends_with(quote_name(table).append(kTaxonomyColumns))) return std::nullopt;
  // Without a table of its own name, the genomes were dropped or their table was renamed.
  const std::string own = lower_case(table.substr(0, table.size() - kTaxonomySuffix.size())) + "_rows";
  std::string in_any = "0";
  for (const std::string& rows : tables_that_end_in(db, schema, "_rows")) {
    const std::string from = fmt::format("FROM {}.{}", quote_name(schema), quote_name(rows));
    if (!db.try_prepare("SELECT name, path, file_stamp " + from)) continue;
    std::string in_this = fmt::format("name IN (SELECT name {})", from);
    if (lower_case(rows) == own) return in_this;
    in_any += " OR " + in_this;
  }
  return in_any;
}

void add_taxonomy(Registry& registry) { registry.copy_cleaners.emplace_back(forget_taxa_of_deleted_genomes); }

}  // namespace kindb::sql
