// Genomes' sequences, kept in the catalogue so that it can align without their files.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "sql/genomes/table.h"

namespace kindb::sql {

// One table's part of kindb_sequences, which is an ordinary table that is made at first need. So sequences follow
// transactions as rows do. Borrows `table`. Failures are SqlErrors.
class StoredSequences {
 public:
  explicit StoredSequences(GenomeTable& table);

  [[nodiscard]] bool has_any();
  [[nodiscard]] bool has(int64_t id);
  // What PackedGenome::to_bytes gave, or nothing.
  [[nodiscard]] std::vector<std::byte> read(int64_t id);

  void write(int64_t id, std::span<const std::byte> bytes);
  void remove(int64_t id);
  void remove_all();

 private:
  GenomeTable& table_;
  std::string name_;
  int64_t collection_;
  bool exists_;
};

}  // namespace kindb::sql
