// SELECT kindb_compact();             -- frees dead space for reuse; gives the bytes freed
// SELECT kindb_compact('new.kindb');  -- writes a shrunken pair; gives its store's size
// SELECT kindb_backup('copy.kindb');  -- writes a consistent copy; gives its store's size
#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <list>
#include <thread>

#include "engine/io/staged_path.h"
#include "sql/catalogue/collection.h"
#include "sql/connection/listing.h"
#include "sql/extension.h"

namespace kindb::sql {
namespace {

// BEGIN IMMEDIATE would also lock every other attached database; an empty write takes only this one's lock.
class WriteTransaction {
 public:
  explicit WriteTransaction(Catalogue& catalogue)
      : db_(catalogue.connection().db()),
        lock_(db_.prepare(fmt::format("DELETE FROM {} WHERE 0", catalogue.qualify("kindb_dead")))),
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

// Returns whether it rewrote anything.
bool compact_one_run(Catalogue& catalogue, std::set<storage::Id>& sound) {
  for (const OpenCollection& collection : OpenCollection::all_in(catalogue)) {
    if (collection->log().compact_once(sound)) return true;
  }
  return false;
}

// A checkpoint reaches the end of the log only once no reader has an older snapshot. A passive one locks nobody out.
bool readers_have_caught_up(Catalogue& catalogue) {
  if (!catalogue.uses_wal()) return true;
  for (int attempt = 0; attempt < 50; ++attempt, std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    Statement frames = catalogue.connection().db().prepare(
        fmt::format("PRAGMA {}.wal_checkpoint(PASSIVE)", quote_name(catalogue.schema())));
    if (frames.step() && frames[0].integer() == 0 && frames[1].integer() == frames[2].integer()) return true;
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
  if (!catalogue.commits_durably())
    throw InputError("kindb_compact is unsafe under PRAGMA synchronous=OFF; turn that on first");
  size_t freed = 0;
  std::set<storage::Id> sound;
  bool warned = false;
  for (bool first = true, rewrote = true; rewrote; first = false) {
    WriteTransaction transaction(catalogue);
    transaction.lock();
    rewrote = first || compact_one_run(catalogue, sound);  // what is already dead goes first, to make room
    const Catalogue::Garbage garbage = catalogue.find_garbage();
    if (garbage.missing) storage::throw_missing(catalogue.store(), *garbage.missing);
    if (first && !catalogue.rows_match_records())
      catalogue.throw_damaged("a table's rows do not match its stored records");
    transaction.commit();
    if (garbage.segments.empty() || warned) continue;
    if (readers_have_caught_up(catalogue)) {
      catalogue.delete_garbage(garbage);
      freed += garbage.bytes;
    } else {
      connection.warn(
          "dead space was not freed, because another connection is reading an older snapshot; compact again later");
      warned = true;
    }
  }
  return freed;
}

// Query statistics hold sample rows, and a full-text index keeps deleted words until it is optimised.
void clear_traces_in_indexes(Database copy) {
  std::vector<std::string> statements{"DELETE FROM sqlite_stat4"};
  Statement full_text = copy.prepare(
      "SELECT t.name FROM sqlite_master t JOIN pragma_table_list s ON s.name IN (t.name || '_idx', t.name || "
      "'_segdir') "
      "WHERE t.rootpage = 0 AND s.type = 'shadow'");
  while (full_text.step())
    statements.push_back(fmt::format("INSERT INTO {0}({0}) VALUES ('optimize')", quote_name(full_text[0].text())));
  for (const std::string& sql : statements) {
    if (auto statement = copy.try_prepare(sql)) statement->step();
  }
}

// `copy` holds the pages of `source`. Gives it a store with only the live records, and returns that store's size.
size_t keep_only_live_rows(Database copy, Catalogue& source, bool compact) {
  const Registry registry = register_everything(copy);
  registry.connection->use_runtime(source.connection().runtime());
  registry.connection->poll_with(source.connection().poll());
  clear_traces_in_indexes(copy);
  for (const auto& clean : registry.copy_cleaners) clean(copy);
  const auto catalogue = registry.connection->catalogue("main");
  if (!catalogue->exists()) return 0;
  source.revalidate();
  catalogue->borrow_segments_from(source);
  for (std::set<storage::Id> sound; compact && compact_one_run(*catalogue, sound);) {
  }
  for (const OpenCollection& collection : OpenCollection::all_in(*catalogue)) collection->log().drop_dead_records();
  catalogue->copy_borrowed_segments();
  return catalogue->store().file_bytes();
}

// Reads one snapshot, whose segments cannot be deleted while it is held, so it needs no write access.
size_t copy_pair(Catalogue& source, const std::string& path, bool compact) {
  Connection& connection = source.connection();
  if (connection.db().is_writing(source.schema())) throw InputError("commit or roll back before copying a catalogue");
  for (const char* suffix : {"", "-store", "-wal", "-journal"}) {
    if (std::filesystem::exists(std::filesystem::symlink_status(path + suffix))) {
      throw InputError(fmt::format("{}{} already exists; choose another name or remove it", path, suffix));
    }
  }
  if (const auto folder = std::filesystem::absolute(path).parent_path(); !std::filesystem::is_directory(folder)) {
    throw InputError(fmt::format("{}: no such directory", folder.string()));
  }
  const Statement snapshot = source.hold_snapshot();
  // The pages go to a workspace, in whose unused bytes deleted rows may linger. VACUUM INTO leaves those behind and,
  // unlike VACUUM, keeps every rowid.
  const StagedPath workspace(path + ".workspace");
  StagedPath catalogue_file(path);
  StagedPath store_file(path + "-store", workspace.staging() + "-store");
  std::list<TemporaryName> journals;
  for (const std::string& file : {workspace.staging(), catalogue_file.staging()}) {
    storage::File(file, O_WRONLY | O_CREAT | O_EXCL, 0600).set_mode(source.file_mode() | 0600);
    for (const char* suffix : {"-journal", "-wal", "-shm"}) journals.emplace_back(file + suffix);
  }
  size_t bytes = 0;
  {
    const auto copy = Database::open(workspace.staging(), /*create=*/false);
    copy->execute("PRAGMA synchronous = OFF");
    connection.db().copy_to(source.schema(), *copy, connection.poll());
    bytes = keep_only_live_rows(*copy, source, compact);
    try {
      copy->execute("VACUUM INTO " + quote_text(catalogue_file.staging()), connection.poll());
    } catch (const SqlError& error) {
      // An index may need a collation or function of the user's own. That must not leave them without a backup.
      if (compact || error.code() != SqlError::kError) throw;
      connection.warn(fmt::format("{} is whole, but do not share it: deleted rows could not be cleared from it ({})",
                                  path, error.what()));
      copy->copy_to("main", *Database::open(catalogue_file.staging(), /*create=*/false), connection.poll());
    }
  }
  if (source.uses_wal()) Database::open(catalogue_file.staging(), false)->execute("PRAGMA journal_mode = WAL");
  storage::sync_if_present(catalogue_file.staging());
  if (bytes != 0) store_file.publish();
  catalogue_file.publish();
  return bytes;
}

}  // namespace

void add_upkeep(Registry& registry) {
  const auto connection = registry.connection;
  const auto compact = [connection](Arguments arguments, Result result) {
    const auto catalogue = catalogue_of(*connection, arguments[1]);
    const std::string into(arguments[0].text());
    result.set(into.empty() ? compact_in_place(*catalogue) : copy_pair(*catalogue, into, /*compact=*/true));
  };
  const auto backup = [connection](Arguments arguments, Result result) {
    if (arguments[0].text().empty()) throw InputError("kindb_backup needs the path of the copy");
    result.set(
        copy_pair(*catalogue_of(*connection, arguments[1]), std::string(arguments[0].text()), /*compact=*/false));
  };
  registry.functions.push_back({"kindb_compact", "SELECT kindb_compact()", 0, 2, Function::kActs, compact});
  registry.functions.push_back({"kindb_backup", "SELECT kindb_backup('copy.kindb')", 1, 2, Function::kActs, backup});
}

}  // namespace kindb::sql
