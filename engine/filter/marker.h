#pragma once

#include "engine/filter/filter.h"

namespace kindb {

class GpuFilter;

// Filter::mark on the better device. The cores do the work until a GPU has started and has its copy of the filter.
class Marker {
 public:
  // What the job is expected to bring, and how long reading it would take alone.
  struct Job {
    double letters = 0;
    double reading_seconds = 0;
  };

  // Borrows both.
  Marker(Runtime& runtime, const Filter& filter, Job job);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  // Call from one thread, before each batch. Waits for the GPU if the settings ask for one, and throws if it failed.
  void check_gpu(const Poll& poll);
  [[nodiscard]] bool on_gpu() const { return ready_ != nullptr; }

  // Thread-safe. A long text is shared among idle threads.
  void mark(std::string_view letters, std::vector<uint8_t>& marks, const std::stop_token& stop) const;

 private:
  Runtime& runtime_;
  const Filter& filter_;
  std::stop_source stop_;
  std::unique_ptr<GpuFilter> loaded_;
  mutable std::atomic<const GpuFilter*> ready_ = nullptr;  // null again if the GPU fails
  std::future<std::unique_ptr<GpuFilter>> loading_;
};

}  // namespace kindb
