// Receptors on their way into a ReceptorSet. Threads pack batches apart, each with numbers of its own for names.
#pragma once

#include <array>

#include "engine/core/numbering.h"
#include "engine/receptors/batch_memory.h"
#include "engine/receptors/receptor.h"

namespace kindb {

// Its rows are sorted into partitions by a hash of the CDR3, so that equal ones are found within one partition of every
// batch.
struct ReceptorBatch {
  static constexpr size_t kPartitions = 256;

  struct Row {
    int64_t id;
    int64_t count;
    uint32_t repertoire;  // an index of `repertoires`
    uint32_t kind;        // of `kinds`
  };
  struct Kind {
    uint32_t v, j, locus;  // indexes of `names`
  };

  // Calls visit(cdr3, row), in the order that they were added.
  template <class Visit>
  void for_each_in(size_t partition, Visit visit) const {
    for (const char *at = bytes.data() + starts[partition], *end = bytes.data() + starts[partition + 1]; at != end;) {
      const auto lead = static_cast<uint8_t>(*at++);
      const std::string_view cdr3(at, lead % kWholeRow + 1);
      at += cdr3.size();
      Row row{0, 1, 0, 0};
      uint32_t small_id = 0;
      const bool whole = lead >= kWholeRow;
      whole ? std::memcpy(&row, at, sizeof row) : std::memcpy(&small_id, at, sizeof small_id);
      if (!whole) row.id = small_id;
      at += whole ? sizeof row : sizeof small_id;
      visit(cdr3, row);
    }
  }

  size_t rows = 0;
  std::vector<std::string> repertoires, names;
  std::vector<Kind> kinds;

  // A packed row is a byte with its length less 1, its letters, and either its Row or, as in a plain list, just a small
  // id: it then counts 1, and has the first repertoire and kind.
  static constexpr size_t kWholeRow = kLongestCdr3;
  LargeArray<char> bytes;
  std::array<size_t, kPartitions + 1> starts{};
  std::array<uint32_t, kPartitions> partition_rows{};
};

// Makes batches, for one thread. It is aligned so that two threads' packers never use the same cache line.
class alignas(128) ReceptorPacker {
 public:
  void add(int64_t id, const Receptor& receptor);
  [[nodiscard]] size_t rows() const { return placings_.size(); }

  // What was added since the last call. It has no rows if `memory` has no room for them.
  [[nodiscard]] ReceptorBatch take(BatchMemory& memory);

 private:
  struct Placing {
    uint8_t partition;
    uint8_t bytes;
  };

  uint32_t kind_of(const Receptor& receptor);
  [[nodiscard]] BatchMemory::Size size() const;
  void sort_into(ReceptorBatch& batch) const;

  std::vector<char> packed_;
  size_t packed_bytes_ = 0;
  size_t letters_ = 0;
  std::vector<Placing> placings_;
  Numbering repertoires_, names_, kind_numbers_;
  std::vector<ReceptorBatch::Kind> kinds_;
  uint32_t last_repertoire_ = 0;
  bool first_kind_is_bare_ = false;
};

}  // namespace kindb
