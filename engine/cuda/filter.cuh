#pragma once

#include "engine/cuda/gpu.h"
#include "engine/cuda/staging.cuh"

namespace kindb::cuda {

std::unique_ptr<GpuFilter> load_filter(Memory& memory, Staging& staging, Runtime& runtime, const FilterParams& params,
                                       std::span<const FilterLayer> layers, const std::stop_token& stop);

}  // namespace kindb::cuda
