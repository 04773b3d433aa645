#pragma once

#include <cstdint>
#include <filesystem>

namespace kindb::shell {

// Whether standard output is a terminal only because mpirun collects it through one.
[[nodiscard]] bool output_is_forwarded();

// A launcher copies a rank's standard output to its own, and exits with 0 even if that fails. So the rank looks at
// where the launcher writes, and checks that everything has arrived. Make one before anything is printed.
class ForwardedOutput {
 public:
  ForwardedOutput();

  // Throws InputError unless the launcher has written all that this process has printed. Warns instead if the launcher
  // is on another machine, or is srun. Does nothing if there is none.
  void confirm() const;

 private:
  std::filesystem::path destination_;  // a name in /proc for the launcher's standard output
  uint64_t size_before_ = 0;
};

}  // namespace kindb::shell
