#include "sql/adapter/database.h"

#include <exception>

#include "sql/adapter/sqlite.h"

namespace kindb::sql {

Statement::Statement(sqlite3* db, std::string_view sql, std::string_view* rest) : db_(db) {
  sqlite3_stmt* statement = nullptr;
  const char* tail = sql.data();
  if (!sql.empty()) check(db, sqlite3_prepare_v2(db, sql.data(), static_cast<int>(sql.size()), &statement, &tail));
  statement_.reset(statement);
  if (rest != nullptr) *rest = sql.substr(tail - sql.data());
}

void Statement::Finalizer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) check(db_, status);
  return status == SQLITE_ROW;
}

void Statement::step_ignoring_errors() noexcept { sqlite3_step(statement_.get()); }
void Statement::reset() { sqlite3_reset(statement_.get()); }
int Statement::column_count() const { return sqlite3_column_count(statement_.get()); }
std::string_view Statement::column_name(int column) const { return sqlite3_column_name(statement_.get(), column); }
Value Statement::operator[](int column) const { return Value(sqlite3_column_value(statement_.get(), column)); }

void Statement::bind_integer(int index, int64_t value) {
  check(db_, sqlite3_bind_int64(statement_.get(), index, value));
}
void Statement::bind(int index, double value) { check(db_, sqlite3_bind_double(statement_.get(), index, value)); }
void Statement::bind(int index, std::string_view text) {
  check(db_, sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(), text.size(),
                                 SQLITE_TRANSIENT, SQLITE_UTF8));
}
void Statement::lend(int index, std::string_view text) {
  check(db_, sqlite3_bind_text64(statement_.get(), index, text.empty() ? nullptr : text.data(), text.size(),
                                 SQLITE_STATIC, SQLITE_UTF8));
}
void Statement::bind(int index, Bytes blob) {
  check(db_, sqlite3_bind_blob64(statement_.get(), index, blob.data(), blob.size(), SQLITE_TRANSIENT));
}
void Statement::bind(int index, Value value) {
  check(db_, value.is_null() ? sqlite3_bind_null(statement_.get(), index)
                             : sqlite3_bind_value(statement_.get(), index, value.raw()));
}
void Statement::bind(int index, TaggedPointer pointer) {
  check(db_, sqlite3_bind_pointer(statement_.get(), index, pointer.pointer, pointer.tag, nullptr));
}

std::shared_ptr<Database> Database::open(const std::string& path, bool create) {
  sqlite3* db = nullptr;
  const int flags =
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE | (create ? SQLITE_OPEN_CREATE : 0);
  const int status = sqlite3_open_v2(path.c_str(), &db, flags, nullptr);
  std::shared_ptr<Database> owner(new Database(db), [](Database* database) {
    sqlite3_close_v2(database->db_);
    delete database;
  });
  if (status != SQLITE_OK) throw SqlError(status, path + ": " + sqlite3_errmsg(db));
  return owner;
}

std::optional<Statement> Database::try_prepare(std::string_view sql) const {
  try {
    return prepare(sql);
  } catch (const SqlError& error) {
    if (error.code() != SqlError::kError || !std::string_view(error.what()).starts_with("no such ")) throw;
    return std::nullopt;
  }
}

void Database::execute(std::string_view sql) const {
  while (Statement statement{db_, sql, &sql}) {
    while (statement.step()) {
    }
  }
}

void Database::execute(std::string_view sql, const std::function<void()>& poll) const {
  constexpr int kStepsBetweenPolls = 100000;
  struct Polling {
    const std::function<void()>& poll;
    std::exception_ptr failure;
  } polling{poll, nullptr};
  const auto must_stop = [](void* state) {
    try {
      static_cast<Polling*>(state)->poll();
      return 0;
    } catch (...) {
      static_cast<Polling*>(state)->failure = std::current_exception();
      return 1;
    }
  };
  sqlite3_progress_handler(db_, kStepsBetweenPolls, must_stop, &polling);
  const int status = sqlite3_exec(db_, std::string(sql).c_str(), nullptr, nullptr, nullptr);
  sqlite3_progress_handler(db_, 0, nullptr, nullptr);
  if (polling.failure) std::rethrow_exception(polling.failure);
  check(db_, status);
}

// SQLite notices an interrupt only while it runs a statement. This one is long enough to fire a progress handler too,
// which is how Python delivers Ctrl-C.
void Database::check_interrupt() const {
  execute("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 200) SELECT count(*) FROM n");
}

std::vector<std::string> Database::schemas() const {
  std::vector<std::string> names{"main"};
  if (sqlite3_db_filename(db_, "temp") != nullptr) names.emplace(names.begin(), "temp");
  for (int attached = 2; const char* name = sqlite3_db_name(db_, attached); ++attached) names.emplace_back(name);
  return names;
}

// SQLite has no call that says so, but only a shared cache needs locks on tables.
bool Database::shares_cache(const std::string& schema) const {
  Statement program = prepare("EXPLAIN SELECT 1 FROM " + quote_name(schema) + ".sqlite_master");
  while (program.step()) {
    if (program[1].text() == "TableLock") return true;
  }
  return false;
}

uint32_t Database::data_version(const std::string& schema) const {
  unsigned version = 0;
  sqlite3_file_control(db_, schema.c_str(), SQLITE_FCNTL_DATA_VERSION, &version);
  return version;
}

std::optional<std::string> Database::file_of(const std::string& schema) const {
  const char* path = sqlite3_db_filename(db_, schema.c_str());
  if (path == nullptr) return lower_case(schema) == "temp" ? std::optional<std::string>("") : std::nullopt;
  // A memdb's name looks like a path.
  sqlite3_vfs* files = nullptr;
  sqlite3_file_control(db_, schema.c_str(), SQLITE_FCNTL_VFS_POINTER, static_cast<void*>(&files));
  return files != nullptr && std::string_view(files->zName) == "memdb" ? "" : path;
}

bool Database::idle() const { return !in_transaction() && sqlite3_txn_state(db_, nullptr) == SQLITE_TXN_NONE; }
bool Database::in_transaction() const { return sqlite3_get_autocommit(db_) == 0; }
bool Database::is_writing(const std::string& schema) const {
  return sqlite3_txn_state(db_, schema.c_str()) == SQLITE_TXN_WRITE;
}

int64_t Database::last_rowid() const { return sqlite3_last_insert_rowid(db_); }
void Database::set_last_rowid(int64_t rowid) const { sqlite3_set_last_insert_rowid(db_, rowid); }

void Database::copy_to(const std::string& schema, const Database& target, const std::function<void()>& poll) const {
  constexpr int kPagesAtOnce = 1024;
  const std::unique_ptr<sqlite3_backup, int (*)(sqlite3_backup*)> backup(
      sqlite3_backup_init(target.db_, "main", db_, schema.c_str()), sqlite3_backup_finish);
  if (!backup) check(target.db_, sqlite3_errcode(target.db_));
  int status = SQLITE_OK;
  while ((status = sqlite3_backup_step(backup.get(), kPagesAtOnce)) == SQLITE_OK) poll();
  if (status != SQLITE_DONE) throw SqlError(status, sqlite3_errstr(status));
}

Statement& StatementCache::prepared(const std::string& sql) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) found = statements_.emplace(sql, db_.prepare(sql)).first;
  return found->second;
}

}  // namespace kindb::sql
