#pragma once

#include "shell/session/session.h"

namespace kindb::shell {

// While this lives, a line on standard error shows how much of a job's input has been read, the rate and the time
// left; or, with no total, the time so far. It is drawn only on a terminal, and only once the job has taken a moment.
// The session makes one for each statement. Only the outermost draws, so a verb's own covers all of its statements.
class Progress {
 public:
  explicit Progress(Session& session, double total_bytes = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // For a job that writes to the screen itself.
  void hide() { next_drawing_ = Clock::time_point::max(); }

  // Wipes the line, if one is showing.
  static void clear();
  // Before rows are written. Unless they go to a file they may reach the screen, so the line stays away while they
  // come.
  static void give_way();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kMoment{500};

  void draw();
  [[nodiscard]] std::string describe(double seconds) const;

  sqlite3* db_;
  std::shared_ptr<Runtime> runtime_;
  uint64_t read_before_;
  double total_;
  bool rows_go_to_file_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_drawing_ = started_ + kMoment;
};

}  // namespace kindb::shell
