#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

namespace kindb::test {

// A program on a pseudo-terminal of its own, which is killed with this object. Waits end as soon as their condition
// holds, and throw with all that was shown if the program ends first or two minutes pass.
class Terminal {
 public:
  explicit Terminal(const std::vector<std::string>& words);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  void type(std::string_view keys) const;
  // Returns what was shown since the last wait, up to the end of `text`, without carriage returns.
  std::string wait_for(std::string_view text);
  // The exit status, or 128 + the signal.
  int wait_for_exit();

 private:
  // False once the program has closed the terminal.
  bool read_more(std::string_view awaited);

  int terminal_ = -1;
  pid_t child_ = 0;
  std::string shown_;
  size_t taken_ = 0;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + std::chrono::minutes(2);
};

}  // namespace kindb::test
