// Preloaded into a worker, this strikes when it takes up a job, which it begins by entering rank 0's directory.
// KINDB_FAULT is `killed`, `disk-full`, or `elsewhere`: it then sees other files than rank 0.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

extern "C" [[gnu::visibility("default")]] int chdir(const char* path) noexcept {
  const std::string_view fault = std::getenv("KINDB_FAULT");
  const rlimit one_byte{1, 1};
  if (fault == "killed") static_cast<void>(std::raise(SIGKILL));
  if (fault == "disk-full") setrlimit(RLIMIT_FSIZE, &one_byte);
  return static_cast<int>(syscall(SYS_chdir, fault == "elsewhere" ? "/" : path));
}
