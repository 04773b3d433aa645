// The GPU as the rest of the engine sees it: no CUDA header is needed to use this one.
#pragma once

#include <memory>
#include <string>

#include "engine/search/backend.h"
#include "engine/sketch/sketcher.h"

namespace kindb {

// One device and the blocks resident on it. Thread-safe. Must outlive what it makes.
class Gpu {
 public:
  virtual ~Gpu() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Sketcher> make_sketcher(const SketchParams& params) = 0;
  [[nodiscard]] virtual std::unique_ptr<Backend> make_backend(Runtime& runtime, const SearchRequest& request) = 0;
  // Whether most of these rows are on the device already.
  [[nodiscard]] virtual bool holds(const RowSet& rows) = 0;
  // The most device memory that was in use at once.
  [[nodiscard]] virtual size_t peak_bytes() const = 0;
};

// Throws DeviceError, naming the cause, if there is no such usable GPU. A `memory` of 0 is most of what is free.
[[nodiscard]] std::unique_ptr<Gpu> open_gpu(int number, size_t memory);

}  // namespace kindb
