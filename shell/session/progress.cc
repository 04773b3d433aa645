#include "shell/session/progress.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace kindb::shell {
namespace {

Progress* outermost = nullptr;
bool showing = false;

bool can_redraw_a_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string minutes_and_seconds(double seconds) {
  const auto whole = static_cast<long>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

Progress::Progress(Session& session, double total_bytes)
    : db_(session.db().raw()),
      runtime_(session.registry().connection->runtime()),
      read_before_(runtime_->bytes_read()),
      total_(total_bytes) {
  static const bool wanted = can_redraw_a_line();
  if (!wanted || outermost != nullptr) return;
  outermost = this;
  struct stat status{};
  rows_go_to_file_ = fstat(session.output_descriptor(), &status) == 0 && S_ISREG(status.st_mode);
  const auto tick = [](void* progress) {
    static_cast<Progress*>(progress)->draw();
    return 0;
  };
  sqlite3_progress_handler(db_, 1000, tick, this);
}

Progress::~Progress() {
  if (outermost != this) return;
  outermost = nullptr;
  sqlite3_progress_handler(db_, 0, nullptr, nullptr);
  clear();
}

std::string Progress::describe(double seconds) const {
  const auto done = static_cast<double>(runtime_->bytes_read() - read_before_);
  if (total_ == 0 || done == 0) {
    return "working, " + minutes_and_seconds(seconds) + (done < 1e6 ? "" : fmt::format(", {:.0f} MB read", done / 1e6));
  }
  const double rate = done / seconds;
  return fmt::format("{:3.0f}% of {:.0f} MB at {:.0f} MB/s, {} left", 100 * std::min(done / total_, 1.0), total_ / 1e6,
                     rate / 1e6, minutes_and_seconds(std::max(total_ - done, 0.0) / rate));
}

void Progress::draw() {
  const Clock::time_point now = Clock::now();
  if (now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(200);
  const std::string line = describe(std::chrono::duration<double>(now - started_).count());
  static_cast<void>(std::fputs(("\r\033[K" + line).c_str(), stderr));
  showing = true;
}

void Progress::clear() {
  if (std::exchange(showing, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
}

void Progress::give_way() {
  if (outermost == nullptr || outermost->rows_go_to_file_) return;
  clear();
  outermost->next_drawing_ = std::max(outermost->next_drawing_, Clock::now() + kMoment);
}

}  // namespace kindb::shell
