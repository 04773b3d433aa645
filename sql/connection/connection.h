#pragma once

#include <chrono>
#include <deque>
#include <set>

#include "engine/runtime/runtime.h"
#include "sql/adapter/database.h"

namespace kindb::sql {

class Catalogue;

struct LastRun {
  std::string device;
  std::string route;
  uint64_t pairs_compared;
  double seconds;
};

// What kindb keeps for one SQLite connection. It holds no statement, and is used only from SQLite's callbacks.
class Connection {
 public:
  explicit Connection(Database db);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] Database db() const { return db_; }

  // A running statement keeps the runtime it started with.
  [[nodiscard]] std::shared_ptr<Runtime> runtime() const { return runtime_; }
  [[nodiscard]] const Settings& settings() const { return runtime_->settings(); }
  void use_runtime(std::shared_ptr<Runtime> runtime);

  // Throws if the statement has been interrupted. Cheap enough to call for every few rows.
  [[nodiscard]] const Poll& poll() const { return poll_; }
  // For a connection that works on behalf of another.
  void poll_with(Poll poll) { poll_ = std::move(poll); }

  void warn(std::string message);
  // A warning that a bad file was left out, on request.
  void skip(std::string_view cause) {
    skipped.emplace(cause);
    warn("skipped " + std::string(cause));
  }
  // Those given since the last call.
  [[nodiscard]] std::deque<std::string> take_warnings();

  // Held while a function runs SQL that an argument names. Nesting is limited, since a view can name itself.
  [[nodiscard]] std::shared_ptr<void> enter();

  // Throws InputError if `path` is a database of this connection, or the store of any.
  void require_safe_to_overwrite(const std::string& path) const;

  // Sets last_run, for a job that used the first of the GPUs or none.
  void report_run(bool on_gpu, std::string route, uint64_t compared, std::chrono::steady_clock::time_point started);

  std::map<std::string, std::shared_ptr<Catalogue>> catalogues;  // by schema; see Catalogue::of
  std::optional<LastRun> last_run;
  std::set<std::string> skipped;
  // kindb's functions that may be given a table's name. A scalar function's name is followed by "(".
  std::set<std::string, std::less<>> table_takers;

 private:
  void check_interrupt();

  Database db_;
  std::shared_ptr<Runtime> runtime_ = std::make_shared<Runtime>();
  Poll poll_;
  std::chrono::steady_clock::time_point next_check_;
  std::deque<std::string> warnings_;
  int depth_ = 0;
};

}  // namespace kindb::sql
