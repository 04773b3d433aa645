// Inserting and looking up on a GPU, and the choice between that and the cores.
#pragma once

#include "engine/filter/layer.h"
#include "engine/runtime/runtime.h"

namespace kindb {

// Copies of a filter's layers. Threads may look up at once, or insert at once, kMostLetters at a time.
class GpuFilter {
 public:
  static constexpr size_t kMostLetters = 1 << 20;

  virtual ~GpuFilter() = default;

  // As Filter::mark_into.
  virtual void mark(std::string_view letters, uint8_t* marks) const = 0;
  // These concern the last layer.
  virtual void insert(std::string_view letters) = 0;
  virtual void download(FilterBlock* out, const std::stop_token& stop) const = 0;
};

// Returns null if the layers, of which there is at least one, do not fit.
[[nodiscard]] std::unique_ptr<GpuFilter> load_gpu_filter(Gpu& gpu, Runtime& runtime, const FilterParams& params,
                                                         std::span<const FilterLayer> layers,
                                                         const std::stop_token& stop);

struct FilterCosts {
  double cpu_seconds;
  double gpu_seconds;
};

// `reading_seconds` is how long the cores need to supply the letters.
[[nodiscard]] FilterCosts filter_costs(double letters, double reading_seconds, std::span<const FilterLayer> layers,
                                       const Settings& settings);

// Null if the cores should do the work, or the layers do not fit in `gpu_memory`.
[[nodiscard]] std::unique_ptr<GpuFilter> load_if_it_pays(Runtime& runtime, FilterCosts costs,
                                                         const FilterParams& params,
                                                         std::span<const FilterLayer> layers,
                                                         const std::stop_token& stop);

}  // namespace kindb
