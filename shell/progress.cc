#include "shell/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace kindb::shell {

void Progress::advance(double bytes) {
  done_ += bytes;
  const Clock::time_point now = Clock::now();
  if (now < next_drawing_ || done_ == 0 || isatty(STDERR_FILENO) == 0) return;
  next_drawing_ = now + std::chrono::milliseconds(200);
  const double rate = done_ / std::chrono::duration<double>(now - started_).count();
  const auto left = static_cast<long>(std::max(total_ - done_, 0.0) / rate);
  fmt::print(stderr, "\r\033[K{:3.0f}%  {:.0f} of {:.0f} MB  {:.0f} MB/s  {}:{:02} left",
             100 * done_ / std::max(total_, done_), done_ / 1e6, total_ / 1e6, rate / 1e6, left / 60, left % 60);
  drawn_ = true;
}

void Progress::finish() {
  if (std::exchange(drawn_, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
}

}  // namespace kindb::shell
