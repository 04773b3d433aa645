#pragma once

#include "engine/cuda/device.cuh"
#include "engine/sketch/sketcher.h"

namespace kindb::cuda {

std::unique_ptr<Sketcher> make_sketcher(Memory& memory, const SketchParams& params);

}  // namespace kindb::cuda
