#pragma once

#include "engine/core/params.h"
#include "sql/catalogue/collection.h"

namespace kindb::sql {

enum class IndexChoice : uint8_t { kAuto, kDense, kSparse, kNone };

struct GenomeOptions {
  SketchParams params;
  IndexChoice index = IndexChoice::kAuto;

  // Overrides these with `options`. Throws InputError for one that is unknown or out of range.
  void apply(const Options& options);
  [[nodiscard]] Options to_options() const;
};

}  // namespace kindb::sql
