#include "tests/support/terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>

namespace kindb::test {

Terminal::Terminal(const std::vector<std::string>& words) {
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const winsize size{.ws_row = 50, .ws_col = 500};
  child_ = forkpty(&terminal_, nullptr, nullptr, &size);
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "forkpty");
  if (child_ != 0) return;
  execvp(arguments[0], arguments.data());
  _exit(127);
}

Terminal::~Terminal() {
  if (child_ != 0) kill(child_, SIGKILL), waitpid(child_, nullptr, 0);
  close(terminal_);
}

void Terminal::type(std::string_view keys) const {
  if (std::cmp_not_equal(write(terminal_, keys.data(), keys.size()), keys.size()))
    throw std::system_error(errno, std::generic_category(), "typing");
}

bool Terminal::read_more(std::string_view awaited) {
  for (pollfd ready{terminal_, POLLIN, 0}; std::chrono::steady_clock::now() < deadline_;) {
    if (poll(&ready, 1, /*timeout=*/1000) <= 0) continue;
    char piece[4096];
    const ssize_t count = read(terminal_, piece, sizeof piece);
    if (count > 0) std::remove_copy(piece, piece + count, std::back_inserter(shown_), '\r');
    return count > 0;
  }
  throw std::runtime_error(fmt::format("gave up waiting for {} after:\n{}", awaited, shown_));
}

std::string Terminal::wait_for(std::string_view text) {
  while (shown_.find(text, taken_) == std::string::npos) {
    if (!read_more(text)) throw std::runtime_error(fmt::format("the program ended before {}:\n{}", text, shown_));
  }
  const size_t first = std::exchange(taken_, shown_.find(text, taken_) + text.size());
  return shown_.substr(first, taken_ - first);
}

int Terminal::wait_for_exit() {
  while (read_more("the end")) {
  }
  int status = 0;
  waitpid(std::exchange(child_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace kindb::test
