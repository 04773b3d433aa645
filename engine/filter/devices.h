// The choice between the cores and a GPU, for inserting and for looking up. Only speed depends on it.
#pragma once

#include "engine/filter/layer.h"
#include "engine/runtime/runtime.h"

namespace kindb {

class GpuFilter;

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
