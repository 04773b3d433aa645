#include <fmt/format.h>

#include "sql/catalogue/collection.h"
#include "sql/catalogue/upkeep.h"
#include "storage/error.h"

namespace kindb::sql {
namespace {

class Checker {
 public:
  explicit Checker(Catalogue& catalogue) : catalogue_(catalogue) {}

  Listing run() {
    Statement snapshot;
    if (!attempt("catalogue", [&] { snapshot = catalogue_.hold_snapshot(); })) return problems_;
    attempt("catalogue", [&] { check_sqlite(); });
    if (!catalogue_.exists() && catalogue_.store().file_bytes() != 0) {
      report("catalogue",
             fmt::format("{} lists nothing, yet has a store; was it emptied or replaced?", catalogue_.path()));
    }
    if (!catalogue_.exists() || !attempt("catalogue", [&] { static_cast<void>(catalogue_.id()); })) return problems_;
    catalogue_.revalidate();
    if (!attempt("store", [&] { catalogue_.store().check_tree(); })) return problems_;
    for (const OpenCollection& collection : OpenCollection::all_in(catalogue_)) {
      attempt(collection->name(), [&] {
        int64_t live = 0;
        for (const SegmentRow& segment : collection->log().segments()) {
          attempt(collection->name(), [&] { check_segment(*collection, segment); });
          live += segment.live();
        }
        const int64_t rows = collection->sql().integer("SELECT count(*) FROM " + collection->rows_table()).value_or(0);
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
    Statement findings = catalogue_.prepare("PRAGMA {0}.integrity_check");
    while (findings.step()) {
      if (findings[0].text() != "ok") report("catalogue", std::string(findings[0].text()));
    }
  }

  void check_segment(Collection& collection, const SegmentRow& row) {
    RecordLog& log = collection.log();
    const SegmentReader reader = log.reader(row);
    bool damaged_rows = false;
    for (size_t section = 0; reader.open != nullptr && section < reader.open->stored->section_count(); ++section) {
      if (reader.open->stored->section(section).damaged_records(catalogue_.connection().poll()).empty()) continue;
      if (log.format().inseparable)
        return report(collection.name(),
                      "its stored filter is damaged; restore a backup, or drop the table and build it again");
      if (section == 0)
        return report(collection.name(),
                      fmt::format("the keys of segment {} are damaged; restore a backup", storage::to_hex(row.id)));
      if (section < log.format().first_derived_section) {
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
      if (collection.record_of(key.id) != key.number) {
        report(collection.name(), fmt::format("row {} does not match its stored record; restore a backup", key.id));
      } else if (damaged_rows && is_damaged(slot)) {
        report(collection.name(), "its stored data is damaged; delete the row, run `kindb compact`, and add it again",
               collection.label(key.id));
      }
    });
  }

  Catalogue& catalogue_;
  Listing problems_;
};

}  // namespace

Listing find_problems(Catalogue& catalogue) { return Checker(catalogue).run(); }

}  // namespace kindb::sql
