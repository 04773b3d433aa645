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
  bool forwarded = false;  // standard output is a launcher's terminal, and no screen
};

// Thrown by .quit.
struct Quit {};

// An open catalogue, and where its results go. Everything the shell does goes through SQL here. A process has one, on
// its main thread, since Ctrl-C is delivered to it. Failures are exceptions, after which it stays usable.
class Session {
 public:
  // Throws if the file cannot be opened, or does not exist and is not to be created.
  Session(const std::string& path, bool create);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void apply(const SessionOptions& options);
  // When the result is destroyed, the mode and the settings return to what they are now.
  [[nodiscard]] std::shared_ptr<void> remember_options();
  void set_mode(std::string_view name);
  // Completes the file that the last call named, and begins another; an empty path returns to standard output. A file
  // replaces its namesake only when it is completed or shown, so that a script cannot lose a file that it reads later.
  void send_output_to(const std::string& path);
  // For someone at the prompt, who expects to see each result in that file.
  void show_output();
  // After a failure: keeps the earlier results in that file, if there are any and it can.
  void salvage_output() noexcept;

  // Runs `job`. If there is a path, what it prints goes there, as a file that appears only if it succeeds.
  void printing_to(const std::string& path, const std::function<void()>& job);

  // All that the shell prints goes through here, and is sent on by flush() at the latest. Both throw if it is lost.
  void write(std::string_view text);
  void flush();

  // Runs statements and prints their rows, then any warnings. Returns the number of rows.
  size_t print(std::string_view sql, const RowVisitor& observe = nullptr);
  // Runs one statement, and hands its rows to `visit` instead.
  void query(std::string_view sql, const RowVisitor& visit = nullptr);
  // Runs `job` in place of `sql`, which it must equal in effect. --show-sql prints `sql`.
  void query_by(std::string_view sql, const std::function<void()>& job);
  sql::OwnedValue value(std::string_view sql);
  // The first column of each row.
  std::vector<std::string> texts(std::string_view sql);

  // Begins a transaction, or a savepoint within the user's, which is undone when the result is destroyed before
  // commit().
  [[nodiscard]] std::shared_ptr<void> transaction();
  void commit();

  // The bad files that were left out on request since the last call.
  [[nodiscard]] size_t take_files_skipped() { return std::exchange(registry_.connection->skipped, {}).size(); }
  void report_skipped(std::string_view cause);

  [[nodiscard]] Mode mode() const { return mode_; }
  [[nodiscard]] sql::Database db() const { return *db_; }
  [[nodiscard]] const sql::Registry& registry() const { return registry_; }
  // Whether --out or .output is in force.
  [[nodiscard]] bool prints_to_file() const { return output_file() != nullptr; }
  [[nodiscard]] int output_descriptor() const;

  // Whether Ctrl-C was pressed since the last call.
  static bool take_interrupt();
  // For long work outside a statement: throws Cancelled after Ctrl-C, and lets progress be drawn.
  void poll() const;
  // Until the result is destroyed, a statement fails at once if another process holds the catalogue.
  [[nodiscard]] std::shared_ptr<void> without_waiting();

  bool timer = false;

 private:
  [[nodiscard]] OutputFile* output_file() const { return output_ ? output_.get() : out_; }
  void begin(std::string_view sql) const;
  [[nodiscard]] sql::Statement prepare_next(std::string_view sql, std::string_view& rest) const;
  void print_warnings();

  std::shared_ptr<sql::Database> db_;
  sql::Registry registry_;
  Mode mode_;
  bool show_sql_ = false;
  std::string_view ending_;  // the statement that commits the open transaction()
  OutputClaim standard_output_claim_{"-"};
  std::unique_ptr<OutputFile> standard_output_;  // opened for each command that prints
  bool writes_each_row_;                         // to a screen
  std::unique_ptr<OutputFile> output_;           // of .output
  OutputFile* out_ = nullptr;                    // of --out
};

// A line on standard error.
void tell(std::string_view message);
// The same, and under it the place of a mistake in SQL.
void tell_failure(const std::exception& error);

}  // namespace kindb::shell
