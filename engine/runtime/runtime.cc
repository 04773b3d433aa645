#include "engine/runtime/runtime.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <utility>

#include "engine/runtime/costs.h"
#include "engine/runtime/gpu.h"

namespace kindb {
namespace {

// Helpers that the pool starts late find nothing to do, so the caller waits only for items, never for helpers.
struct SharedLoop {
  const std::function<void(size_t, int)>* body = nullptr;
  size_t items = 0;
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::mutex mutex;
  std::condition_variable all_done;
  size_t done = 0;
  std::exception_ptr error;

  void work(int worker) {
    size_t claimed = 0;
    for (size_t item = next++; item < items; item = next++, ++claimed) {
      try {
        if (!failed) (*body)(item, worker);
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
    const std::lock_guard lock(mutex);
    done += claimed;
    if (done == items) all_done.notify_one();
  }
};

}  // namespace

int Settings::default_threads() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

size_t Settings::default_memory() {
  auto usable = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  // Schedulers and containers kill a job at the limit of its control group, or of one above it.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      if (size_t limit = 0; std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> limit) {
        usable = std::min(usable, limit);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return usable / 2;
}

struct Runtime::State {
  std::mutex gpu_mutex;
  std::vector<std::unique_ptr<Gpu>> gpus;
  std::optional<std::string> gpu_failure;
  std::once_flag pool_started;
  std::optional<boost::asio::thread_pool> pool;
};

Runtime::Runtime(Settings settings) : settings_(std::move(settings)), state_(std::make_unique<State>()) {
  if (settings_.gpu_numbers.empty()) throw InputError("gpu_numbers must name at least one GPU");
}

Runtime::~Runtime() {
  if (state_->pool) state_->pool->join();
}

void Runtime::post(std::function<void()> task) {
  std::call_once(state_->pool_started, [&] { state_->pool.emplace(settings_.threads); });
  boost::asio::post(*state_->pool, std::move(task));
}

void Runtime::parallel_for(size_t items, const std::function<void(size_t, int)>& body) {
  const auto loop = std::make_shared<SharedLoop>();
  loop->body = &body;
  loop->items = items;
  const auto workers = static_cast<int>(std::min<size_t>(items, settings_.threads));
  for (int worker = 1; worker < workers; ++worker) post([loop, worker] { loop->work(worker); });
  loop->work(0);
  std::unique_lock lock(loop->mutex);
  loop->all_done.wait(lock, [&] { return loop->done == items; });
  if (loop->error) std::rethrow_exception(std::exchange(loop->error, nullptr));
}

std::vector<Gpu*> Runtime::choose_gpus(double cpu_seconds, double gpu_seconds) {
  if (settings_.device == DeviceChoice::kCpu) return {};
  const std::lock_guard lock(state_->gpu_mutex);
  const std::vector<int>& numbers = settings_.gpu_numbers;
  auto& opened = state_->gpus;
  const bool required = settings_.device == DeviceChoice::kGpu;
  const double start_seconds = costs::kGpuStartSeconds * static_cast<double>(numbers.size() - opened.size());
  if (!required && cpu_seconds <= gpu_seconds + start_seconds) return {};
  try {
    while (opened.size() < numbers.size() && !state_->gpu_failure) {
      const int number = numbers[opened.size()];
      opened.push_back(open_gpu(number, settings_.gpu_memory, std::ranges::count(numbers, number)));
    }
  } catch (const DeviceError& error) {
    state_->gpu_failure = error.what();
  }
  if (state_->gpu_failure && required) throw DeviceError(*state_->gpu_failure);
  if (state_->gpu_failure) return {};
  std::vector<Gpu*> gpus;
  for (const auto& gpu : opened) gpus.push_back(gpu.get());
  return gpus;
}

Gpu* Runtime::choose_gpu(double cpu_seconds, double gpu_seconds) {
  const std::vector<Gpu*> gpus = choose_gpus(cpu_seconds, gpu_seconds);
  return gpus.empty() ? nullptr : gpus.front();
}

void Runtime::give_up_gpu(std::string cause) {
  const std::lock_guard lock(state_->gpu_mutex);
  if (!state_->gpu_failure) state_->gpu_failure = std::move(cause);
}

}  // namespace kindb
