#include "sql/connection/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "engine/core/error.h"

namespace kindb::sql {

Connection::Connection(Database db) : db_(db), poll_([this] { check_interrupt(); }) {}

void Connection::check_interrupt() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) return;
  next_check_ = now + std::chrono::milliseconds(15);
  db_.check_interrupt();
}

void Connection::report_run(bool on_gpu, std::string route, uint64_t compared,
                            std::chrono::steady_clock::time_point started) {
  last_run = {on_gpu ? fmt::format("gpu {}", settings().gpu_numbers[0]) : "cpu", std::move(route), compared,
              std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count()};
}

void Connection::warn(std::string message) {
  constexpr size_t kMostKept = 10000;
  if (warnings_.size() > kMostKept || std::ranges::find(warnings_, message) != warnings_.end()) return;
  warnings_.push_back(std::move(message));
  if (warnings_.size() == kMostKept) warnings_.emplace_back("further warnings were dropped");
}

std::deque<std::string> Connection::take_warnings() {
  for (std::string& message : runtime_->take_warnings()) warn(std::move(message));
  return std::exchange(warnings_, {});
}

void Connection::use_runtime(std::shared_ptr<Runtime> runtime) {
  warnings_ = take_warnings();  // with those of the runtime that goes
  runtime_ = std::move(runtime);
}

std::shared_ptr<void> Connection::enter() {
  constexpr int kDeepest = 100;
  if (depth_ == kDeepest) throw InputError("kindb functions are nested too deeply; does a view name itself?");
  ++depth_;
  return {nullptr, [this](void*) { --depth_; }};
}

// Opening one of SQLite's files to look inside would drop its locks, so this goes by names.
void Connection::require_safe_to_overwrite(const std::string& path) const {
  namespace fs = std::filesystem;
  if (path.empty() || path.find('\0') != std::string::npos) throw InputError("the output is not a path");
  std::error_code ignored;
  const std::string real = fs::weakly_canonical(path, ignored);
  bool precious = fs::exists(real + "-store", ignored) ||
                  (real.ends_with("-store") && fs::exists(real.substr(0, real.rfind('-')), ignored));
  for (Statement files = db_.prepare("PRAGMA database_list"); files.step();) {
    for (const char* suffix : {"", "-wal", "-shm", "-journal"})
      precious = precious || real == std::string(files[2].text()) + suffix;
  }
  if (precious) throw InputError(fmt::format("{} is part of a database, and will not be overwritten", path));
}

}  // namespace kindb::sql
