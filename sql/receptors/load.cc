#include "sql/receptors/load.h"

#include <fmt/format.h>

#include "sql/receptors/segments.h"
#include "sql/receptors/table.h"

namespace kindb::sql {
namespace {

constexpr size_t kGroupRows = 64;

// OR FAIL spares SQLite a statement journal.
std::string group_insert(const std::string& rows_table, size_t rows) {
  std::string sql = fmt::format("INSERT OR FAIL INTO {} VALUES ", rows_table);
  for (size_t row = 0; row < rows; ++row) sql += row == 0 ? "(NULL,?,?,?,?,?,?,?,?,?)" : ",(NULL,?,?,?,?,?,?,?,?,?)";
  return sql;
}

}  // namespace

// It goes through the table, which must hear of the commit.
void ReceptorLoad::run(Database db, const std::string& quoted_table) {
  db.prepare(fmt::format("INSERT INTO {}({}) VALUES (?)", quoted_table, Collection::kHandleColumn.name))
      .with(TaggedPointer{this, kPointerTag})
      .step();
}

int64_t ReceptorTable::load(ReceptorLoad& load) {
  struct Notes {
    std::string cell, extra;
  };
  std::vector<Notes> notes(kGroupRows);
  const std::string full_insert = group_insert(rows_table(), kGroupRows);
  int64_t last_id = 0;
  for (size_t rows = kGroupRows; rows == kGroupRows; load.rows += rows) {
    std::vector<Record> records;
    records.reserve(kGroupRows);
    for (const Receptor* receptor = nullptr;
         records.size() < kGroupRows && (receptor = load.source.next()) != nullptr;) {
      require_short_names(*receptor);
      notes[records.size()].cell = load.source.reader().cell();
      notes[records.size()].extra = load.source.reader().annotations();
      encode_receptor(*receptor, records.emplace_back().bytes);
    }
    rows = records.size();
    if (rows == 0) break;

    const int64_t first_record = log().prepare_append(rows);
    std::array<std::string_view, kGroupRows> repertoires;
    sql().run_bound(rows == kGroupRows ? full_insert : group_insert(rows_table(), rows), [&](Statement& insert) {
      int parameter = 0;
      for (size_t row = 0; row < rows; ++row) {
        const Receptor receptor = decode_receptor(records[row].bytes);
        repertoires[row] = receptor.repertoire;
        insert.bind(++parameter, first_record + row);
        for (const auto text : {receptor.repertoire, receptor.cdr3, receptor.v, receptor.j})
          insert.lend(++parameter, text);
        insert.bind(++parameter, receptor.count);
        for (const auto text : std::array<std::string_view, 3>{receptor.locus, notes[row].cell, notes[row].extra})
          insert.lend(++parameter, text);
      }
    });
    // AUTOINCREMENT gives consecutive ids.
    last_id = connection().db().last_rowid();
    auto ids = load.ids_by_repertoire.end();
    for (size_t row = 0; row < rows; ++row) {
      const int64_t id = last_id - static_cast<int64_t>(rows - 1 - row);
      records[row].key = {first_record + static_cast<int64_t>(row), id};
      if (row == 0 || ids->first != repertoires[row])
        ids = load.ids_by_repertoire.try_emplace(std::string(repertoires[row]), ReceptorLoad::Ids{id, id}).first;
      ids->second.last = id;
    }
    log().append(std::move(records));
  }
  return last_id;
}

}  // namespace kindb::sql
