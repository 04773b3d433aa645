#pragma once

#include "engine/cuda/device.cuh"
#include "engine/cuda/gpu.h"

namespace kindb::cuda {

std::unique_ptr<GpuNeighbours> make_neighbours(Memory& memory, Runtime& runtime, const ReceptorSet& set, size_t budget);

}  // namespace kindb::cuda
