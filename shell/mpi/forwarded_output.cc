#include "shell/mpi/forwarded_output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <thread>
#include <utility>

#include "engine/core/error.h"
#include "engine/io/staged_path.h"
#include "shell/session/session.h"

namespace kindb::shell {
namespace {

namespace fs = std::filesystem;

std::string_view launcher_setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// Whether the output leaves through a daemon and the network, so that its destination cannot be inspected. Open MPI
// does this on nodes other than mpirun's, and srun on every node.
bool launcher_is_out_of_sight() {
  if (output_is_forwarded())
    return launcher_setting("OMPI_MCA_orte_local_daemon_uri") != launcher_setting("OMPI_MCA_orte_hnp_uri");
  std::error_code closed;
  return !launcher_setting("SLURM_STEP_NUM_TASKS").empty() && !launcher_setting("PMIX_RANK").empty() &&
         launcher_setting("SLURM_PTY_PORT").empty() && fs::is_fifo("/proc/self/fd/1", closed);
}

// The launcher is the nearest ancestor whose standard output differs from ours. Wrapper scripts share ours.
fs::path find_launchers_output() {
  std::error_code hidden;
  const fs::path own = fs::read_symlink("/proc/self/fd/1", hidden);
  for (pid_t process = getppid(); process > 0;) {
    const fs::path folder = fmt::format("/proc/{}", process);
    if (fs::read_symlink(folder / "fd/1", hidden) != own) return folder / "fd/1";
    std::ifstream status(folder / "status");
    for (std::string word; status >> word && word != "PPid:";) {
    }
    if (!(status >> process)) break;
  }
  return {};
}

// Returns false once the file has stopped growing for longer than a busy launcher or file server would explain.
bool grows_to(const fs::path& file, uint64_t wanted) {
  constexpr std::chrono::seconds kPatience{10};
  auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (uint64_t size = fs::file_size(file); size < wanted;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const auto now = std::chrono::steady_clock::now();
    if (const uint64_t before = std::exchange(size, fs::file_size(file)); size > before) deadline = now + kPatience;
    if (now > deadline) return false;
  }
  return true;
}

}  // namespace

bool output_is_forwarded() { return !launcher_setting("OMPI_COMM_WORLD_SIZE").empty() && isatty(STDOUT_FILENO) != 0; }

ForwardedOutput::ForwardedOutput() {
  if (!output_is_forwarded() || !launcher_setting("OMPI_MCA_orte_output_filename").empty()) return;
  destination_ = find_launchers_output();
  if (std::error_code hidden; fs::is_regular_file(destination_, hidden)) size_before_ = fs::file_size(destination_);
}

void ForwardedOutput::confirm() const {
  const uint64_t printed = OutputFile::bytes_to_standard_output();
  if (printed == 0) return;
  if (launcher_is_out_of_sight())
    return tell("warning: the launcher would not report a full disk; to be sure of a whole file, give --out FILE");
  std::error_code hidden;
  const bool is_file = fs::is_regular_file(destination_, hidden);
  if (!is_file && !fs::is_character_file(destination_, hidden)) return;  // what reads a pipe checks its own writes
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(destination_.c_str(), "ae"), std::fclose);
  if (!file) return;
  // NFS may report a full disk only at fsync. A device such as /dev/full fails even a write of no bytes.
  const int descriptor = fileno(file.get());
  if (is_file ? grows_to(destination_, size_before_ + printed) && fsync(descriptor) == 0
              : write(descriptor, "", 0) == 0)
    return;
  throw InputError(fmt::format("{}: the launcher did not write all of the output; is the disk full?",
                               fs::read_symlink(destination_).string()));
}

}  // namespace kindb::shell
