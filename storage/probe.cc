#include "storage/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "storage/error.h"
#include "storage/store.h"

namespace kindb::storage {
namespace {

constexpr char kFinished = '\n';

[[noreturn]] void walk_and_report(const std::string& path, int report) {
  // The host's handlers, core files and LMDB's assertion messages have no business here; a loop ends at the limit.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGXCPU}) static_cast<void>(std::signal(signal, SIG_DFL));
  const rlimit no_core{0, 0}, seconds{60, 60};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_CPU, &seconds);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  std::string problem;
  try {
    Store(path, {}, {}).walk_tree();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  problem += kFinished;
  _exit(write(report, problem.data(), problem.size()) < 0 ? 1 : 0);
}

class Child {
 public:
  explicit Child(const std::string& path) {
    if (pipe2(pipe_.data(), O_CLOEXEC) != 0) throw_failure(path, errno);
    id_ = fork();
    const int cause = errno;
    if (id_ == 0) walk_and_report(path, pipe_[1]);
    close(pipe_[1]);
    if (id_ < 0) {
      close(pipe_[0]);
      throw_failure(path, cause);
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (!ended_) kill(id_, SIGKILL);
    close(pipe_[0]);
    waitpid(id_, nullptr, 0);
  }

  std::string read_report(const std::function<void()>& waiting) {
    std::string report;
    std::array<char, 1024> piece{};
    while (!ended_) {
      if (waiting) waiting();
      if (pollfd ready{pipe_[0], POLLIN, 0}; poll(&ready, 1, /*timeout=*/20) <= 0) continue;
      const ssize_t count = read(pipe_[0], piece.data(), piece.size());
      if (count > 0) report.append(piece.data(), count);
      ended_ = count == 0;
    }
    return report;
  }

 private:
  std::array<int, 2> pipe_{};
  pid_t id_;
  bool ended_ = false;
};

}  // namespace

std::optional<std::string> probe_tree(const std::string& path, const std::function<void()>& waiting) {
  std::string report = Child(path).read_report(waiting);
  if (!report.ends_with(kFinished)) {
    return path + ": the store's tree is damaged beyond reading; restore the catalogue and its store from a backup";
  }
  report.pop_back();
  return report.empty() ? std::nullopt : std::optional(report);
}

}  // namespace kindb::storage
