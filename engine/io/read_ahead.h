#pragma once

#include "engine/core/error.h"
#include "engine/io/byte_stream.h"

namespace kindb {

// As open_bytes, but a thread of its own reads and inflates up to `most_bytes` ahead. That keeps a pipe flowing while
// its reader is busy with another, and lets the reader call `poll` while the pipe is silent.
[[nodiscard]] std::unique_ptr<ByteStream> read_ahead(const std::string& path, const ReadOptions& options,
                                                     size_t most_bytes, Poll poll);

}  // namespace kindb
