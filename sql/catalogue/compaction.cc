#include <thread>

#include "sql/catalogue/collection.h"
#include "sql/catalogue/garbage.h"
#include "sql/catalogue/upkeep.h"

namespace kindb::sql {
namespace {

// BEGIN IMMEDIATE would also lock every other attached database; an empty write takes only this one's lock.
class WriteTransaction {
 public:
  explicit WriteTransaction(Catalogue& catalogue)
      : db_(catalogue.connection().db()),
        lock_(catalogue.prepare("DELETE FROM {0}.kindb_dead WHERE 0")),
        rollback_(db_.prepare("ROLLBACK")) {
    db_.execute("BEGIN");
  }
  WriteTransaction(const WriteTransaction&) = delete;
  WriteTransaction& operator=(const WriteTransaction&) = delete;

  // After an interrupt no statement runs, ROLLBACK included, but SQLite itself rolls back for an interrupted write.
  ~WriteTransaction() {
    for (Statement* ending : {&rollback_, &lock_}) {
      if (db_.in_transaction()) ending->step_ignoring_errors();
    }
  }

  void lock() { lock_.step(); }
  void commit() { db_.execute("COMMIT"); }

 private:
  Database db_;
  Statement lock_;
  Statement rollback_;
};

// A checkpoint reaches the end of the log only once no reader has an older snapshot. A passive one locks nobody out.
bool readers_have_caught_up(Catalogue& catalogue) {
  if (!catalogue.uses_wal()) return true;
  for (int attempt = 0; attempt < 50; ++attempt) {
    Statement frames = catalogue.prepare("PRAGMA {0}.wal_checkpoint(PASSIVE)");
    if (frames.step() && frames[0].integer() == 0 && frames[1].integer() == frames[2].integer()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

bool compact_one_run(Catalogue& catalogue, std::set<storage::Id>& sound) {
  for (const OpenCollection& collection : OpenCollection::all_in(catalogue)) {
    if (collection->log().compact_once(sound)) return true;
  }
  return false;
}

// One run of segments a transaction, so that other writers get their turn and each run reuses the last one's space.
size_t compact_in_place(Catalogue& catalogue) {
  Connection& connection = catalogue.connection();
  if (!connection.db().idle()) {
    throw InputError(
        "kindb_compact must run alone, as `SELECT kindb_compact()`, outside any transaction or open query");
  }
  if (!catalogue.exists()) return 0;
  if (!commits_durably(catalogue))
    throw InputError("kindb_compact is unsafe under PRAGMA synchronous=OFF; turn that on first");
  size_t freed = 0;
  std::set<storage::Id> sound;
  bool warned = false;
  for (bool first = true, rewrote = true; rewrote; first = false) {
    WriteTransaction transaction(catalogue);
    transaction.lock();
    rewrote = first || compact_one_run(catalogue, sound);  // what is already dead goes first, to make room
    const Garbage garbage(catalogue);
    garbage.require_none_missing();
    if (first && !rows_match_records(catalogue))
      catalogue.throw_damaged("a table's rows do not match its stored records");
    transaction.commit();
    if (garbage.segments.empty() || warned) continue;
    if (readers_have_caught_up(catalogue)) {
      garbage.erase();
      freed += garbage.bytes;
    } else {
      connection.warn(
          "dead space was not freed, because another connection is reading an older snapshot; compact again later");
      warned = true;
    }
  }
  return freed;
}

}  // namespace kindb::sql
