#pragma once

#include <map>
#include <vector>

#include "engine/io/staged_path.h"
#include "shell/session/render.h"
#include "sql/extension.h"

namespace kindb::shell {

// The command line's flags that are not a verb's own.
struct SessionOptions {
  std::map<std::string, std::string> settings;  // for kindb_set; empty if not given
  std::string mode;
  std::string out;
  bool show_sql = false;
};

// An open catalogue, and where its results go. Everything the shell does goes through SQL here.
class Session {
 public:
  // Throws if the file cannot be opened, or does not exist and is not to be created.
  Session(const std::string& path, bool create);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void apply(const SessionOptions& options);
  // Puts the mode and the settings back as they are now when it is dropped.
  [[nodiscard]] std::shared_ptr<void> remember_options();
  void set_mode(std::string_view name);
  // An empty path returns to standard output.
  void send_output_to(const std::string& path);

  // Runs `job`. If there is a path, what it prints goes there, as a file that appears only if it succeeds.
  void printing_to(const std::string& path, const std::function<void()>& job);

  // Runs statements and prints their rows, then any warnings. Returns the number of rows.
  size_t print(std::string_view sql, const RowVisitor& observe = nullptr);
  // Runs one statement, and hands its rows to `visit` instead.
  void query(std::string_view sql, const RowVisitor& visit = nullptr);
  // Runs `job`, which is a faster way to do what `sql` does, and shows as that.
  void query_by(std::string_view sql, const std::function<void()>& job);
  sql::OwnedValue value(std::string_view sql);

  // Begins a transaction, or a savepoint within the user's, which is undone when the result is dropped before commit().
  [[nodiscard]] std::shared_ptr<void> transaction();
  void commit();

  // The bad files that were left out on request since the last call.
  [[nodiscard]] size_t take_files_skipped() { return std::exchange(registry_.connection->skipped, {}).size(); }
  void report_skipped(std::string_view cause);

  [[nodiscard]] Mode mode() const { return mode_; }
  [[nodiscard]] sql::Database db() const { return *db_; }
  [[nodiscard]] const sql::Registry& registry() const { return registry_; }
  [[nodiscard]] std::FILE* out() const { return file_ ? file_.get() : staged_ != nullptr ? staged_ : stdout; }

  // Whether Ctrl-C was pressed since the last call.
  static bool take_interrupt();
  // For long work outside a statement: throws Cancelled after Ctrl-C, and lets progress be drawn.
  void poll() const;
  // Until the result is dropped, a statement fails at once if another process holds the catalogue.
  [[nodiscard]] std::shared_ptr<void> without_waiting();

  bool timer = false;

 private:
  struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };
  void begin(std::string_view sql) const;
  [[nodiscard]] sql::Statement prepare_next(std::string_view sql, std::string_view& rest) const;
  void print_warnings();

  std::shared_ptr<sql::Database> db_;
  sql::Registry registry_;
  Mode mode_;
  bool show_sql_ = false;
  std::string_view ending_;  // the statement that commits the open transaction()
  std::unique_ptr<std::FILE, Closer> file_;
  std::FILE* staged_ = nullptr;
};

// A line on standard error.
void tell(std::string_view message);
// The same, and under it the place of a mistake in SQL.
void tell_failure(const std::exception& error);

}  // namespace kindb::shell
