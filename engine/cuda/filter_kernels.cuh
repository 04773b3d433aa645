// Inserting, with the same bits as bits_of_kmer. It is queued on `stream`, and the device must be able to address every
// pointer.
#pragma once

#include "engine/cuda/device.cuh"
#include "engine/cuda/device_filter.h"

namespace kindb::cuda {

// A bit for each main block, set if it overflows. A block that is being written could be mistaken for one.
[[nodiscard]] Array<uint32_t> find_overflowing(const Stream& stream, const FilterView& layer);

// Writes to the layer's blocks. Several streams may insert at once.
void insert_kmers(cudaStream_t stream, const FilterView& layer, const uint32_t* overflowing, const char* letters,
                  size_t size);

}  // namespace kindb::cuda
