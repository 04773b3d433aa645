#pragma once

#include <memory>
#include <string_view>

#include "engine/core/error.h"
#include "engine/io/sequence_reader.h"
#include "engine/sketch/sketch.h"

namespace kindb {

// Accumulates k-mers into scores on one device. Not thread-safe; use one a thread.
class Sketcher {
 public:
  virtual ~Sketcher() = default;

  // The length of text that add() handles best.
  [[nodiscard]] virtual size_t piece_size() const = 0;
  // Adds each k-mer of `letters`. None spans two calls, or a letter that is no base.
  virtual void add(std::string_view letters) = 0;
  // Returns the scores so far, and starts again from empty.
  virtual std::vector<Score> take() = 0;
};

[[nodiscard]] std::unique_ptr<Sketcher> make_cpu_sketcher(const SketchParams& params);

// Sketches all the records of a file as one genome. `sketcher` must be empty and made with `params`.
[[nodiscard]] Sketch sketch_records(SequenceReader& reader, const SketchParams& params, Sketcher& sketcher);

// Sketches text that is FASTA, FASTQ or one bare sequence.
[[nodiscard]] Sketch sketch_text(std::string_view text, const SketchParams& params, const Poll& poll = {});

// The plain definition of Sketcher::add, against which the fast paths are tested.
void add_kmers_scalar(std::string_view letters, const SketchParams& params, std::span<Score> scores);

}  // namespace kindb
