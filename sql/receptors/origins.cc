#include "sql/receptors/origins.h"

#include <fmt/format.h>

namespace kindb::sql {
namespace {

void forget_origins_of_deleted_receptors(Database copy) {
  std::vector<std::string> tables;
  Statement names = copy.prepare(
      "SELECT substr(name, 1, length(name) - 6) FROM sqlite_master WHERE rootpage != 0 AND name LIKE '%\\_files' "
      "ESCAPE "
      "'\\' AND type = 'table'");
  while (names.step()) tables.emplace_back(names[0].text());
  for (const std::string& table : tables) {
    const std::string origins = quote_name(std::string(table).append(kOriginsSuffix));
    if (!is_origins_table(copy, origins)) continue;
    auto stale = copy.try_prepare(
        fmt::format("DELETE FROM {} AS f WHERE NOT EXISTS (SELECT 1 FROM {} r WHERE r.id BETWEEN f.first_id AND "
                    "f.last_id AND ifnull(r.repertoire, '') = f.repertoire)",
                    origins, quote_name(table + "_rows")));
    if (!stale) stale = copy.prepare("DELETE FROM " + origins);  // the receptors were dropped
    stale->step();
  }
}

}  // namespace

bool is_origins_table(Database db, const std::string& quoted_table) {
  return db.try_prepare("SELECT path, file_stamp, repertoire, first_id, last_id FROM " + quoted_table).has_value();
}

std::string origin_is_file_at(std::string_view path) {
  return "path = " + quote_text(path) + " AND file_stamp NOT NULL";
}

void add_receptor_origins(Registry& registry) {
  registry.copy_cleaners.emplace_back(forget_origins_of_deleted_receptors);
}

}  // namespace kindb::sql
