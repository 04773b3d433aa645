// Inflating gzip files on the GPU with nvCOMP, which is optional and is loaded at first use.
#pragma once

#include "engine/cuda/fasta.cuh"

namespace kindb::cuda {

struct GzipFile {
  const char* bytes;  // on the device
  size_t length;
  Text text;        // as long as the file's trailer says
  uint32_t number;  // of its tally
};

bool can_inflate();

// Marks doubtful each file that is not one whole member with the length and CRC of its trailer.
void inflate(const Stream& stream, std::span<const GzipFile> files, FileTally* tallies);

}  // namespace kindb::cuda
