#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "sql/adapter/value.h"

struct sqlite3;
struct sqlite3_stmt;

namespace kindb::sql {

struct TaggedPointer {
  void* pointer;
  const char* tag;
};

// A prepared statement. Failures are SqlErrors.
class Statement {
 public:
  Statement() = default;
  // Prepares the first statement of `sql`. `rest`, if given, receives what follows it.
  Statement(sqlite3* db, std::string_view sql, std::string_view* rest = nullptr);

  // False if the text held only comments.
  explicit operator bool() const { return statement_ != nullptr; }

  // Starts again with these parameters, which are copied.
  template <class... Parameters>
  Statement& with(const Parameters&... parameters) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, parameters), ...);
    return *this;
  }

  // Whether there is another row.
  bool step();
  void step_ignoring_errors() noexcept;
  void reset();

  [[nodiscard]] int column_count() const;
  [[nodiscard]] std::string_view column_name(int column) const;
  // Valid until the next step.
  Value operator[](int column) const;

  void bind(int index, std::integral auto value) { bind_integer(index, static_cast<int64_t>(value)); }
  void bind(int index, double value);
  void bind(int index, std::string_view text);
  void bind(int index, Bytes blob);
  void bind(int index, Value value);
  void bind(int index, TaggedPointer pointer);
  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind(index, Value());
  }
  // Without a copy, so the text must last until the step. Empty text is NULL.
  void lend(int index, std::string_view text);

 private:
  struct Finalizer {
    void operator()(sqlite3_stmt* statement) const;
  };
  void bind_integer(int index, int64_t value);

  sqlite3* db_ = nullptr;
  std::unique_ptr<sqlite3_stmt, Finalizer> statement_;
};

// A borrowed connection.
class Database {
 public:
  explicit Database(sqlite3* db) : db_(db) {}

  // Opens a connection that closes with its last owner.
  static std::shared_ptr<Database> open(const std::string& path, bool create);

  [[nodiscard]] sqlite3* raw() const { return db_; }
  [[nodiscard]] Statement prepare(std::string_view sql) const { return {db_, sql}; }
  // Nothing if the statement names a table or column that does not exist.
  [[nodiscard]] std::optional<Statement> try_prepare(std::string_view sql) const;
  // Runs statements and discards their rows.
  void execute(std::string_view sql) const;
  // The same on a connection of kindb's own, calling `poll`, which may throw, every so often.
  void execute(std::string_view sql, const std::function<void()>& poll) const;
  // Throws if the running statement has been interrupted.
  void check_interrupt() const;

  // The first column of the first row, or NULL.
  template <class... Parameters>
  OwnedValue value(std::string_view sql, const Parameters&... parameters) const {
    Statement statement = prepare(sql);
    return statement.with(parameters...).step() ? OwnedValue(statement[0]) : OwnedValue();
  }

  // In the order in which SQL looks for a table. "temp" is left out until it is used.
  [[nodiscard]] std::vector<std::string> schemas() const;
  // Whether the schema was opened with cache=shared.
  [[nodiscard]] bool shares_cache(const std::string& schema) const;
  // Changes when any connection commits to the schema.
  [[nodiscard]] uint32_t data_version(const std::string& schema) const;
  // With links resolved; empty for a temporary or in-memory database; nothing if there is no such schema.
  [[nodiscard]] std::optional<std::string> file_of(const std::string& schema) const;
  // No transaction is open, and no statement is reading.
  [[nodiscard]] bool idle() const;
  [[nodiscard]] bool in_transaction() const;
  [[nodiscard]] bool is_writing(const std::string& schema) const;
  [[nodiscard]] int64_t last_rowid() const;
  void set_last_rowid(int64_t rowid) const;

  // Copies a schema, as this connection now sees it, into `target`.
  void copy_to(const std::string& schema, const Database& target, const std::function<void()>& poll) const;

 private:
  sqlite3* db_;
};

// Statements prepared once. Each is reset after use, so none holds a lock. SQLite will not close a connection while
// one exists, so only a table, which is disconnected first, may keep them.
class StatementCache {
 public:
  explicit StatementCache(Database db) : db_(db) {}

  // Calls visit(statement) for each row. The visitor must not run the same text.
  template <class Visit, class... Parameters>
  void for_each(const std::string& sql, Visit visit, const Parameters&... parameters) {
    const std::unique_ptr<Statement, Resetter> statement(&prepared(sql));
    for (statement->with(parameters...); statement->step();) visit(std::as_const(*statement));
  }

  template <class... Parameters>
  void run(const std::string& sql, const Parameters&... parameters) {
    for_each(sql, [](const Statement&) {}, parameters...);
  }

  // The first column of the only row.
  template <class... Parameters>
  std::optional<int64_t> integer(const std::string& sql, const Parameters&... parameters) {
    std::optional<int64_t> found;
    for_each(sql, [&](const Statement& row) { found = row[0].integer(); }, parameters...);
    return found;
  }

  // For more parameters than can be listed: bind_all(statement) binds them.
  template <class Bind>
  void run_bound(const std::string& sql, Bind bind_all) {
    const std::unique_ptr<Statement, Resetter> statement(&prepared(sql));
    bind_all(*statement);
    statement->step();
  }

 private:
  struct Resetter {
    void operator()(Statement* statement) const { statement->reset(); }
  };
  Statement& prepared(const std::string& sql);

  Database db_;
  std::map<std::string, Statement> statements_;
};

}  // namespace kindb::sql
