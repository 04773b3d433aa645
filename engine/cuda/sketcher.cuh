#pragma once

#include "engine/cuda/gpu.h"
#include "engine/cuda/staging.cuh"

namespace kindb::cuda {

std::unique_ptr<GpuSketcher> make_sketcher(Memory& memory, Staging& staging, Runtime& runtime, const Recipe& recipe,
                                           size_t budget, const ReadOptions& options);

}  // namespace kindb::cuda
