#include "shell/mpi/launcher.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "engine/core/error.h"

namespace kindb::shell {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

long first_number_in(std::initializer_list<const char*> variables, long otherwise) {
  for (const char* variable : variables) {
    if (const char* number = std::getenv(variable)) return std::strtol(number, nullptr, 10);
  }
  return otherwise;
}

// A command typed at the shell of `srun --pty -n 4 bash` inherits a task count of four, but runs once. It has the
// terminal and does not lead its session. A real task either lacks the terminal or leads its session.
bool is_typed_in_slurm_terminal() {
  if (!is_set("SLURM_PTY_PORT") || is_set("OMPI_COMM_WORLD_SIZE") || is_set("MPI_LOCALNRANKS")) return false;
  if (!is_set("PMIX_RANK") && !is_set("PMI_RANK")) return is_first_process();
  return std::ifstream("/dev/tty").is_open() && getsid(0) != getpid();
}

// mpirun's count comes first, because under Slurm the step counts mpirun's daemons. Batch scripts and job arrays set
// none of these variables.
long launched_processes() {
  if (is_typed_in_slurm_terminal()) return 1;
  return first_number_in({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
}

std::filesystem::path mpi_module() {
  const auto bin = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto installed = bin / KINDB_BIN_TO_LIB / "kindb_mpi.so";
  return std::filesystem::exists(installed) ? installed : bin / "../lib/kindb_mpi.so";
}

}  // namespace

std::unique_ptr<Link> link_to_ranks() {
  const char* choice = std::getenv("KINDB_RANKS");
  const long processes = launched_processes();
  if (processes <= 1 || (choice != nullptr && std::string_view(choice) == "off")) return nullptr;
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        fmt::format("{} processes were started together, but {}; if they are separate jobs, set KINDB_RANKS=off",
                    processes, cause));
  };
  if (!is_set("PMIX_RANK") && !is_set("PMI_RANK")) throw refusal("not for MPI: use mpirun or srun --mpi=pmix");
  const std::filesystem::path path = mpi_module();
  if (!std::filesystem::exists(path)) throw refusal("this kindb was built or installed without MPI");
  // Open MPI's own plug-ins need its symbols to be global.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module != nullptr ? dlsym(module, "kindb_open_mpi_link") : nullptr;
  if (entry == nullptr) throw refusal(fmt::format("MPI cannot be loaded ({})", dlerror()));
  std::unique_ptr<Link> link(reinterpret_cast<Link* (*)()>(entry)());
  if (!link) throw refusal("this MPI does not allow threads");
  if (link->place().ranks != processes) throw refusal("by the launcher of another MPI than kindb was built with");
  return link;
}

bool is_first_process() { return first_number_in({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}, 0) == 0; }

// Asks the driver directly. It gives the same count as the CUDA runtime, and creates no context on any GPU.
int count_gpus() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return 0;
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  return start != nullptr && get_count != nullptr && start(0) == 0 && get_count(&count) == 0 ? count : 0;
}

}  // namespace kindb::shell
