// SELECT * FROM kindb_check;  -- no rows if all is well
#include <fmt/core.h>

#include "sql/catalogue/collection.h"
#include "sql/connection/listing.h"
#include "storage/error.h"

namespace kindb::sql {
namespace {

class Checker {
 public:
  explicit Checker(Catalogue& catalogue)
      : catalogue_(catalogue), db_(catalogue.connection().db()), poll_(catalogue.connection().poll()) {}

  Listing run() {
    Statement snapshot;
    if (!attempt("catalogue", [&] { snapshot = catalogue_.hold_snapshot(); })) return problems_;
    attempt("catalogue", [&] { check_sqlite(); });
    if (!catalogue_.exists() && catalogue_.store().file_bytes() != 0) {
      report("catalogue",
             fmt::format("{} lists nothing, yet has a store; was it emptied or replaced?", catalogue_.path()));
    }
    if (!catalogue_.exists() || !attempt("catalogue", [&] { static_cast<void>(catalogue_.id()); })) return problems_;
    if (!attempt("store", [&] { catalogue_.revalidate(), catalogue_.store().check_tree(); })) return problems_;
    for (const OpenCollection& collection : OpenCollection::all_in(catalogue_)) {
      attempt(collection->name(), [&] {
        int64_t live = 0;
        for (const SegmentRow& segment : collection->log().segments()) {
          attempt(collection->name(), [&] { check_segment(collection.get(), segment); });
          live += segment.live();
        }
        const int64_t rows = db_.value("SELECT count(*) FROM " + collection->rows_table()).integer();
        if (rows != live) report(collection->name(), fmt::format("has {} rows but {} stored records", rows, live));
        if (problems_.empty()) collection->open_segments();
      });
    }
    return problems_;
  }

 private:
  void report(const std::string& object, const std::string& problem, Cell row = {}) {
    std::vector<Cell> entry{object, std::move(row), problem};
    if (problems_.empty() || problems_.back() != entry) problems_.push_back(std::move(entry));
  }

  // Damage is a finding; an interrupt or a lock is still a failure.
  template <class Step>
  bool attempt(const std::string& object, Step step) {
    try {
      step();
      return true;
    } catch (const storage::StoreError& error) {
      report(object, error.what());
    } catch (const InputError& error) {
      report(object, error.what());
    } catch (const SqlError& error) {
      if ((error.code() & 0xFF) != (SqlError::kCorrupt & 0xFF) && error.code() != SqlError::kError) throw;
      report(object, error.what());
    }
    return false;
  }

  void check_sqlite() {
    Statement findings = db_.prepare(fmt::format("PRAGMA {}.integrity_check", quote_name(catalogue_.schema())));
    while (findings.step()) {
      if (findings[0].text() != "ok") report("catalogue", std::string(findings[0].text()));
    }
  }

  void check_segment(Collection& collection, const SegmentRow& row) {
    RecordLog& log = collection.log();
    const SegmentReader reader = log.reader(row);
    bool damaged_rows = false;
    for (size_t part = 0; reader.open != nullptr && part < reader.open->stored->part_count(); ++part) {
      if (reader.open->stored->part(part).damaged_records(poll_).empty()) continue;
      if (log.format().blends_records())
        return report(collection.name(),
                      "its stored filter is damaged; restore a backup, or drop the table and build it again");
      if (part == 0)
        return report(collection.name(),
                      fmt::format("the keys of segment {} are damaged; restore a backup", storage::to_hex(row.id)));
      if (part < log.format().first_derived_part()) {
        damaged_rows = true;
      } else {
        report(collection.name(),
               fmt::format("the index of segment {} is damaged; `kindb compact` rebuilds it", storage::to_hex(row.id)));
      }
    }
    const auto is_damaged = [&](size_t slot) {
      try {
        static_cast<void>(reader.bytes(slot));
        return false;
      } catch (const storage::StoreError&) {
        return true;
      }
    };
    log.for_each_live(row, [&](size_t slot, RecordKey key) {
      if (collection.sql().integer("SELECT record FROM " + collection.rows_table() + " WHERE id = ?", key.id) !=
          key.number) {
        report(collection.name(), fmt::format("row {} does not match its stored record; restore a backup", key.id));
      } else if (damaged_rows && is_damaged(slot)) {
        report(collection.name(), "its stored data is damaged; delete the row, run `kindb compact`, and add it again",
               collection.label(key.id));
      }
    });
  }

  Catalogue& catalogue_;
  Database db_;
  const Poll& poll_;
  Listing problems_;
};

}  // namespace

void add_check(Registry& registry) {
  registry.relations.push_back(
      {.name = "kindb_check",
       .example = "SELECT * FROM kindb_check",
       .columns = {{"object", "TEXT"}, {"name", "TEXT"}, {"problem", "TEXT"}, {"schema", "TEXT", Column::kOptional}},
       .direct_only = true,
       .make_cursor = listing_cursor([connection = registry.connection](const Call& call) {
         return Checker(*catalogue_of(*connection, call["schema"])).run();
       })});
}

}  // namespace kindb::sql
