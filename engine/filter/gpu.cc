#include "engine/filter/gpu.h"

#include "engine/runtime/costs.h"

namespace kindb {

FilterCosts filter_costs(double letters, double reading_seconds, std::span<const FilterLayer> layers,
                         const Settings& settings) {
  return {std::max(reading_seconds, letters / costs::kLettersHashed / settings.threads),
          reading_seconds + costs::kGpuJobSeconds +
              static_cast<double>(bytes_of(layers)) / costs::kFilterBytesUploaded / settings.threads};
}

std::unique_ptr<GpuFilter> load_if_it_pays(Runtime& runtime, FilterCosts costs, const FilterParams& params,
                                           std::span<const FilterLayer> layers, const std::stop_token& stop) {
  Gpu* gpu = runtime.choose_gpu(costs.cpu_seconds, costs.gpu_seconds);
  std::unique_ptr<GpuFilter> loaded;
  const auto load = [&] { loaded = load_gpu_filter(*gpu, runtime, params, layers, stop); };
  return gpu != nullptr && runtime.try_on_gpu(load) ? std::move(loaded) : nullptr;
}

}  // namespace kindb
