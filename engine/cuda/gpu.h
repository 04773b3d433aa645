// The GPU as the rest of the engine sees it: no CUDA header is needed to use this one.
#pragma once

#include <memory>
#include <string>

#include "engine/filter/layer.h"
#include "engine/receptors/variants.h"
#include "engine/search/backend.h"
#include "engine/sketch/file_sketches.h"

namespace kindb {

// One lane of the GPU's sketching: it reads, transfers, inflates, parses and hashes a run of files. Lanes overlap.
class GpuSketcher {
 public:
  static constexpr size_t kLargestFile = 64 << 20;  // larger ones are sliced among the cores

  virtual ~GpuSketcher() = default;

  // How many of the first samples make one run; at least 1.
  [[nodiscard]] virtual size_t fitting(std::span<const Sample> samples) const = 0;
  // Nothing for a sample that is not one FASTA file, plain or gzip, or is in any way doubtful.
  virtual std::vector<std::optional<Sketch>> sketch(std::span<const Sample> samples) = 0;
};

// Copies of a filter's layers. Threads may look up at once, or insert at once, kMostLetters at a time.
class GpuFilter {
 public:
  static constexpr size_t kMostLetters = 1 << 20;

  virtual ~GpuFilter() = default;

  // As Filter::mark_into.
  virtual void mark(std::string_view letters, uint8_t* marks) const = 0;
  // These concern the last layer.
  virtual void insert(std::string_view letters) = 0;
  virtual void download(FilterBlock* out, const std::stop_token& stop) const = 0;
};

// The search of one set of receptors. Used by one thread.
class GpuNeighbours {
 public:
  struct Outcome {
    uint64_t compared = 0;
    std::vector<VariantPart> left;  // to the cores, because they do not fit
  };

  virtual ~GpuNeighbours() = default;

  virtual Outcome find(VariantPart part, const std::stop_token& stop, const PairSink& take) = 0;
};

// One device and the blocks resident on it. Thread-safe. Must outlive what it makes.
class Gpu {
 public:
  virtual ~Gpu() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool can_inflate() const = 0;
  // One of `lanes` that share the memory.
  [[nodiscard]] virtual std::unique_ptr<GpuSketcher> make_sketcher(Runtime& runtime, const Recipe& recipe, int lanes,
                                                                   const ReadOptions& options) = 0;
  [[nodiscard]] virtual std::unique_ptr<Backend> make_backend(Runtime& runtime, const SearchRequest& request) = 0;
  // Null if the layers, at least one, do not fit.
  [[nodiscard]] virtual std::unique_ptr<GpuFilter> load_filter(Runtime& runtime, const FilterParams& params,
                                                               std::span<const FilterLayer> layers,
                                                               const std::stop_token& stop) = 0;
  [[nodiscard]] virtual std::unique_ptr<GpuNeighbours> make_neighbours(Runtime& runtime, const ReceptorSet& set) = 0;
  // Whether most of these rows are on the device already.
  [[nodiscard]] virtual bool holds(const RowSet& rows) = 0;
  // The most device memory that was in use at once.
  [[nodiscard]] virtual size_t peak_bytes() const = 0;
};

// Throws DeviceError, naming the cause, if there is no such usable GPU. A `memory` of 0 is most of what is free,
// divided by the `openings` that will share the card.
[[nodiscard]] std::unique_ptr<Gpu> open_gpu(int number, size_t memory, size_t openings = 1);

}  // namespace kindb
