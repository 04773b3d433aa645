#pragma once

#include "engine/cuda/residence.cuh"
#include "engine/search/backend.h"

namespace kindb::cuda {

// Throws DeviceError if the memory budget is too small for even one tile.
std::unique_ptr<Backend> make_backend(Residence& residence, Runtime& runtime, const SearchRequest& request);

}  // namespace kindb::cuda
