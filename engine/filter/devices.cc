#include "engine/filter/devices.h"

#include "engine/cuda/gpu.h"

namespace kindb {

FilterCosts filter_costs(double letters, double reading_seconds, std::span<const FilterLayer> layers,
                         const Settings& settings) {
  constexpr double kLettersPerCore = 1e8, kCopiedBytesPerCore = 1.5e9, kSetupSeconds = 0.03;
  return {
      std::max(reading_seconds, letters / kLettersPerCore / settings.threads),
      reading_seconds + kSetupSeconds + static_cast<double>(bytes_of(layers)) / kCopiedBytesPerCore / settings.threads};
}

std::unique_ptr<GpuFilter> load_if_it_pays(Runtime& runtime, FilterCosts costs, const FilterParams& params,
                                           std::span<const FilterLayer> layers, const std::stop_token& stop) {
  Gpu* gpu = runtime.choose_gpu(costs.cpu_seconds, costs.gpu_seconds);
  try {
    return gpu != nullptr ? gpu->load_filter(runtime, params, layers, stop) : nullptr;
  } catch (const DeviceError& error) {
    if (runtime.settings().device == DeviceChoice::kGpu) throw;
    runtime.give_up_gpu(error.what());
    return nullptr;
  }
}

}  // namespace kindb
