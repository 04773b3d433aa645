// Looking up letters that are in the caller's GPU memory. No CUDA header is needed.
#pragma once

#include "engine/filter/view.h"

struct CUstream_st;

namespace kindb {

// As Filter::mark for one layer, queued on a cudaStream_t of the current device. The device must be able to address the
// layer's blocks, `letters` and `marks`; the last two are fastest on multiples of 16. With `keep_hits`, those that are
// in `marks` from another layer stay. Throws DeviceError if the launch fails, or kindb was built without CUDA.
void mark_on_device(const FilterView& layer, const char* letters, size_t size, uint8_t* marks, CUstream_st* stream,
                    bool keep_hits = false);

}  // namespace kindb
