// The filter's kernels, which give the same bits as bits_of_kmer. All are queued on `stream`, and every pointer must be
// one that the device can address.
#pragma once

#include "engine/cuda/device.cuh"
#include "engine/filter/view.h"

namespace kindb::cuda {

// For each letter, kIsKmer and kIsHit as they apply to the k-mer that ends there. With `keep_hits`, those already in
// `marks` stay.
void mark_kmers(cudaStream_t stream, const FilterView& layer, const char* letters, size_t size, uint8_t* marks,
                bool keep_hits = false);

// A bit for each main block, set if it overflows. A block that is being written could be mistaken for one.
[[nodiscard]] Array<uint32_t> find_overflowing(const Stream& stream, const FilterView& layer);

// Writes to the layer's blocks. Several streams may insert at once.
void insert_kmers(cudaStream_t stream, const FilterView& layer, const uint32_t* overflowing, const char* letters,
                  size_t size);

}  // namespace kindb::cuda
