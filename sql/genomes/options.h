#pragma once

#include "engine/sketch/blacklist.h"
#include "sql/catalogue/collection.h"

namespace kindb::sql {

enum class IndexChoice : uint8_t { kAuto, kDense, kSparse, kNone };

struct GenomeOptions {
  Recipe recipe;
  std::string blacklist_name;
  IndexChoice index = IndexChoice::kAuto;

  // From the options of CREATE VIRTUAL TABLE, which may name files and other tables. Throws InputError for one that is
  // unknown or out of range.
  static GenomeOptions from_typed(Options typed, Connection& connection);
  // From what to_stored() gave, which is all that a table needs.
  static GenomeOptions from_stored(Options stored);
  [[nodiscard]] Options to_stored() const;

 private:
  void apply(const Options& options);
};

}  // namespace kindb::sql
