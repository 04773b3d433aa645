#include "engine/io/temporary_name.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

namespace kindb {
namespace {

constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

// A signal handler reads the list, so a flag guards it instead of a mutex.
std::atomic_flag temporary_names_busy;
TemporaryName* first_temporary_name = nullptr;
std::atomic<pid_t> temporary_names_owner;

// Signals are held back meanwhile, or a handler on this thread would wait for the thread itself.
class TemporaryNamesLock {
 public:
  TemporaryNamesLock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier_);
    while (temporary_names_busy.test_and_set()) {
    }
  }
  TemporaryNamesLock(const TemporaryNamesLock&) = delete;
  TemporaryNamesLock& operator=(const TemporaryNamesLock&) = delete;
  ~TemporaryNamesLock() {
    temporary_names_busy.clear();
    pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
  }

 private:
  sigset_t earlier_{};
};

void replace_signal_handlers(sighandler_t from, sighandler_t to) {
  for (const int signal : kEndingSignals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

TemporaryName::TemporaryName(std::string path) : path_(std::move(path)) {
  const TemporaryNamesLock lock;
  if (temporary_names_owner.exchange(getpid()) != getpid()) first_temporary_name = nullptr;  // those of a parent
  next_ = std::exchange(first_temporary_name, this);
  replace_signal_handlers(SIG_DFL, remove_all_and_end);
}

TemporaryName::~TemporaryName() {
  const TemporaryNamesLock lock;
  TemporaryName** link = &first_temporary_name;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link == nullptr || temporary_names_owner != getpid()) return;
  unlink(path_.c_str());
  *link = next_;
  if (first_temporary_name == nullptr) replace_signal_handlers(remove_all_and_end, SIG_DFL);
}

void TemporaryName::remove_all_and_end(int signal) {
  if (temporary_names_owner == getpid()) {
    const TemporaryNamesLock lock;
    for (const TemporaryName* name = first_temporary_name; name != nullptr; name = name->next_)
      unlink(name->path_.c_str());
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace kindb
