#include "shell/progress.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace kindb::shell {
namespace {

bool showing = false;

}  // namespace

Progress::Progress(Session& session, double total_bytes)
    : db_(session.db().raw()),
      runtime_(session.registry().connection->runtime()),
      read_before_(runtime_->bytes_read()),
      total_(total_bytes) {
  const auto tick = [](void* progress) {
    static_cast<Progress*>(progress)->draw();
    return 0;
  };
  if (isatty(STDERR_FILENO) != 0) sqlite3_progress_handler(db_, 1000, tick, this);
}

Progress::~Progress() {
  sqlite3_progress_handler(db_, 0, nullptr, nullptr);
  clear();
}

void Progress::draw() {
  const Clock::time_point now = Clock::now();
  const auto done = static_cast<double>(runtime_->bytes_read() - read_before_);
  if (now < next_drawing_ || done == 0) return;
  next_drawing_ = now + std::chrono::milliseconds(200);
  const double rate = done / std::chrono::duration<double>(now - started_).count();
  const auto left = static_cast<long>(std::max(total_ - done, 0.0) / rate);
  const std::string line =
      total_ == 0 ? fmt::format("{:.0f} MB at {:.0f} MB/s", done / 1e6, rate / 1e6)
                  : fmt::format("{:3.0f}% of {:.0f} MB at {:.0f} MB/s, {}:{:02} left",
                                100 * std::min(done / total_, 1.0), total_ / 1e6, rate / 1e6, left / 60, left % 60);
  static_cast<void>(std::fputs(("\r\033[K" + line).c_str(), stderr));
  showing = true;
}

void Progress::clear() {
  if (std::exchange(showing, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
}

}  // namespace kindb::shell
