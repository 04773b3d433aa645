#pragma once

#include "shell/session.h"

namespace kindb::shell {

// While this lives, a line on standard error shows how much of a job's input has been read, the rate and the time
// left. It is drawn only on a terminal, and only once the job has taken a moment.
class Progress {
 public:
  Progress(Session& session, double total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Wipes the line, if one is showing.
  static void clear();

 private:
  using Clock = std::chrono::steady_clock;
  void draw();

  sqlite3* db_;
  std::shared_ptr<Runtime> runtime_;
  uint64_t read_before_;
  double total_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_drawing_ = started_ + std::chrono::milliseconds(500);
};

}  // namespace kindb::shell
