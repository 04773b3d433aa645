// Sorting a batch's records by their class, into a text for each output.
#pragma once

#include <vector>

#include "engine/cuda/reads.cuh"

namespace kindb::cuda {

// Outputs are numbered 2 * class, and 1 more for second mates.
struct OutputTexts {
  // Of all the outputs before one. A last entry has the totals.
  struct Before {
    uint32_t reads;
    uint32_t bases;
    uint32_t bytes;
  };

  Array<char> text;  // the outputs' records, end to end
  std::vector<Before> before;

  [[nodiscard]] std::span<const char> text_of(size_t output) const {
    return {text.data() + before[output].bytes, text.data() + before[output + 1].bytes};
  }
};

// `classes` has one for each read, and `written` a flag for each output. Second mates follow the first if their own
// output is not written. Reads whose output is not written are counted, but add no text. Each output keeps the reads'
// order. Waits for the stream.
[[nodiscard]] OutputTexts gather_outputs(const Stream& stream, const DeviceBatch& batch, const uint32_t* classes,
                                         const Array<uint8_t>& written);

}  // namespace kindb::cuda
