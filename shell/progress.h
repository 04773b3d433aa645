#pragma once

#include <chrono>

namespace kindb::shell {

// A line on standard error that shows how much of a job's input is done, its rate and the time left. It is drawn only
// on a terminal, and only once the job has taken a moment.
class Progress {
 public:
  explicit Progress(double total_bytes) : total_(total_bytes) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { finish(); }

  void advance(double bytes);
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  double total_;
  double done_ = 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_drawing_ = started_ + std::chrono::milliseconds(500);
  bool drawn_ = false;
};

}  // namespace kindb::shell
