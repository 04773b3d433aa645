#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <vector>

#include "engine/io/byte_stream.h"
#include "engine/runtime/waiting.h"

namespace kindb {

class Gpu;
class Team;

enum class DeviceChoice : uint8_t { kAuto, kCpu, kGpu };

// Who inflates gzip files while a GPU sketches. With kAuto the GPU takes batches while cores take other files.
enum class Decompression : uint8_t { kAuto, kCpu, kGpu };

struct Settings {
  DeviceChoice device = DeviceChoice::kAuto;
  std::vector<int> gpu_numbers = {0};  // at least one; a card that is repeated is opened as often
  int threads = default_threads();
  size_t memory = default_memory();  // bytes of working memory; mapped files are not counted
  size_t gpu_memory = 0;             // bytes on each GPU; 0 is most of what it has free

  Decompression decompression = Decompression::kAuto;
  bool direct_reads = false;
  Team* team = nullptr;  // other processes to spread jobs over; see engine/ranks/team.h

  // The cores this process may run on, and half of the memory it may use.
  static int default_threads();
  static size_t default_memory();

  bool operator==(const Settings&) const = default;
};

// The threads and the GPUs that jobs run on, each started at first use. Thread-safe. Must outlive its jobs.
class Runtime {
 public:
  explicit Runtime(Settings settings = {});
  ~Runtime();

  [[nodiscard]] const Settings& settings() const { return settings_; }

  // For reading sources under these settings, counted in bytes_read().
  [[nodiscard]] ReadOptions read_options(std::stop_token stop) {
    return {std::move(stop), settings_.direct_reads, &bytes_read_};
  }
  [[nodiscard]] uint64_t bytes_read() const { return bytes_read_; }

  // Runs a task that throws nothing on the pool.
  void post(std::function<void()> task);

  // Runs `task` on the pool; its result or exception arrives in the future.
  template <class Task>
  [[nodiscard]] std::future<std::invoke_result_t<Task>> submit(Task task) {
    auto packaged = std::make_shared<std::packaged_task<std::invoke_result_t<Task>()>>(std::move(task));
    auto result = packaged->get_future();
    post([packaged] { (*packaged)(); });
    return result;
  }

  // Calls body(item, worker) for each item below `items`. The caller is worker 0, so a pool task may call this.
  // No two calls with one worker number, which is below settings().threads, overlap. Rethrows the first exception.
  void parallel_for(size_t items, const std::function<void(size_t item, int worker)>& body);

  // The settings' GPUs, in their order, for a job estimated to take these times once they are started; or none for the
  // CPU. Throws DeviceError if the settings ask for GPUs and one is missing.
  [[nodiscard]] std::vector<Gpu*> choose_gpus(double cpu_seconds, double gpu_seconds);
  // The first of those, or null.
  [[nodiscard]] Gpu* choose_gpu(double cpu_seconds, double gpu_seconds);

  // False if choose_gpu() is sure to give null. It starts nothing.
  [[nodiscard]] bool may_use_gpu(double cpu_seconds, double gpu_seconds) const {
    return settings_.device == DeviceChoice::kGpu ||
           (settings_.device == DeviceChoice::kAuto && cpu_seconds > gpu_seconds);
  }

  // After a failure that may have left a device unusable. From now on jobs use the CPU, or fail with `cause` if the
  // settings ask for a GPU.
  void give_up_gpu(std::string cause);

 private:
  struct State;

  Settings settings_;
  std::atomic<uint64_t> bytes_read_ = 0;
  std::unique_ptr<State> state_;
};

// Runs task(stop) on the pool while this thread polls. If `poll` throws, the task is stopped and waited for.
template <class Task>
auto run_polled(Runtime& runtime, const Poll& poll, Task task) {
  std::stop_source stop;
  auto result = runtime.submit([&] { return task(stop.get_token()); });
  try {
    return await(result, poll);
  } catch (...) {
    stop.request_stop();
    if (result.valid()) result.wait();
    throw;
  }
}

}  // namespace kindb
