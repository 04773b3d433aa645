#include "tests/support/db.h"

#include <fmt/ranges.h>

#include <sqlite3.h>

#include "sql/kindb.h"

namespace kindb::test {

Db::Db(const std::string& path) : db_(sql::Database::open(path, /*create=*/true)) {
  EXPECT_EQ(kindb_register(db_->raw()), SQLITE_OK);
}

Rows Db::all_rows(sql::Statement& statement) {
  Rows rows;
  while (statement.step()) {
    std::string& row = rows.emplace_back();
    for (int column = 0; column < statement.column_count(); ++column) {
      const sql::Value value = statement[column];
      if (column != 0) row += '|';
      if (value.type() == sql::Value::Type::kBlob) {
        for (const std::byte byte : value.blob())
          row.append(
              {"0123456789abcdef"[static_cast<int>(byte) >> 4], "0123456789abcdef"[static_cast<int>(byte) & 15]});
      } else {
        row += value.is_null() ? "NULL" : value.text();
      }
    }
  }
  return rows;
}

void Db::insert(std::string_view table, std::span<const Sketch> sketches, std::string_view prefix) const {
  const bool own_transaction = !db_->in_transaction();
  if (own_transaction) exec("BEGIN");
  try {
    sql::Statement insert = db_->prepare(fmt::format("INSERT INTO {}(name, sketch) VALUES (?, ?)", table));
    for (size_t row = 0; row < sketches.size(); ++row)
      insert.with(fmt::format("{}{}", prefix, row), sql::Bytes(to_blob(sketches[row]))).step();
    if (own_transaction) exec("COMMIT");
  } catch (const sql::SqlError&) {
    if (own_transaction && db_->in_transaction()) exec("ROLLBACK");
    throw;
  }
}

void Db::fill(std::string_view table, size_t count, uint64_t seed, std::string_view options) const {
  exec(fmt::format("CREATE VIRTUAL TABLE {} USING genomes(buckets=256{}{})", table, options.empty() ? "" : ", ",
                   options));
  insert(table, awkward_sketches(count, kSmall, seed));
}

std::string digest(const Db& db, std::string_view table) {
  const Rows stored = db.rows(fmt::format("SELECT id, name, sketch FROM {}", table));
  const Rows found =
      db.rows(fmt::format("SELECT query_id, ref_id, lower, equal FROM genome_neighbors('{}') WHERE rank <= 2", table));
  const std::hash<std::string> hash;
  return fmt::format("{} rows {:x}, {} hits {:x}", stored.size(), hash(fmt::format("{}", fmt::join(stored, ";"))),
                     found.size(), hash(fmt::format("{}", fmt::join(found, ";"))));
}

}  // namespace kindb::test
