#include "engine/receptors/receptor_batch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <numeric>
#include <stdexcept>
#include <utility>

#include "engine/core/short_copy.h"

namespace kindb {

uint32_t ReceptorPacker::kind_of(const Receptor& receptor) {
  const bool bare = receptor.v.empty() && receptor.j.empty() && receptor.locus.empty();
  if (kinds_.empty()) {
    first_kind_is_bare_ = bare;
  } else if (bare && first_kind_is_bare_) {
    return 0;
  }
  const ReceptorBatch::Kind kind{names_(receptor.v), names_(receptor.j), names_(receptor.locus)};
  const uint32_t number = kind_numbers_.of_words(uint64_t{kind.v} << 32 | kind.j, kind.locus);
  if (number == kinds_.size()) kinds_.push_back(kind);
  return number;
}

void ReceptorPacker::add(int64_t id, const Receptor& receptor) {
  const std::string_view cdr3 = receptor.cdr3;
  if (cdr3.empty() || cdr3.size() > kLongestCdr3) throw std::length_error("a CDR3 is empty or too long");
  if (rows() == 0 || repertoires_.texts()[last_repertoire_] != receptor.repertoire)
    last_repertoire_ = repertoires_(receptor.repertoire);
  const ReceptorBatch::Row row{id, receptor.count, last_repertoire_, kind_of(receptor)};
  const auto small_id = static_cast<uint32_t>(id);
  const bool whole = small_id != id || row.count != 1 || row.repertoire != 0 || row.kind != 0;
  const size_t bytes = 1 + cdr3.size() + (whole ? sizeof row : sizeof small_id);
  if (packed_.size() < packed_bytes_ + bytes) packed_.resize(2 * (packed_bytes_ + bytes));
  char* out = &packed_[std::exchange(packed_bytes_, packed_bytes_ + bytes)];
  *out++ = static_cast<char>(cdr3.size() - 1 + (whole ? ReceptorBatch::kWholeRow : 0));
  short_copy(out, cdr3.data(), cdr3.size());
  out += cdr3.size();
  letters_ += cdr3.size();
  whole ? std::memcpy(out, &row, sizeof row) : std::memcpy(out, &small_id, sizeof small_id);
  placings_.push_back({static_cast<uint8_t>(XXH3_64bits(cdr3.data(), cdr3.size()) >> 56), static_cast<uint8_t>(bytes)});
}

BatchMemory::Size ReceptorPacker::size() const {
  // A set keeps a repertoire's name in several tables, and a gene's only while it has the batch.
  constexpr size_t kRepertoireBytes = 512;
  size_t bytes = sizeof(ReceptorBatch) + 2 * kinds_.size() * sizeof(ReceptorBatch::Kind);
  for (const std::string& name : repertoires_.texts()) bytes += kRepertoireBytes + 3 * name.size();
  for (const std::string& name : names_.texts()) bytes += sizeof(std::string) + name.size();
  return {.rows = rows(), .letters = letters_, .packed_bytes = packed_bytes_, .other_bytes = bytes};
}

ReceptorBatch ReceptorPacker::take(BatchMemory& memory) {
  ReceptorBatch batch;
  batch.bytes = memory.take(size());
  if (!batch.bytes.empty()) {
    batch.rows = rows();
    batch.repertoires = repertoires_.texts();
    batch.names = names_.texts();
    batch.kinds = kinds_;
    sort_into(batch);
  }
  placings_.clear();
  packed_bytes_ = 0;
  letters_ = 0;
  repertoires_ = {};
  names_ = {};
  kinds_.clear();
  kind_numbers_.clear();
  return batch;
}

void ReceptorPacker::sort_into(ReceptorBatch& batch) const {
  for (const Placing placing : placings_) {
    batch.starts[placing.partition + 1] += placing.bytes;
    ++batch.partition_rows[placing.partition];
  }
  std::partial_sum(batch.starts.begin(), batch.starts.end(), batch.starts.begin());
  auto places = batch.starts;
  const char* from = packed_.data();
  for (const Placing placing : placings_) {
    short_copy(&batch.bytes[places[placing.partition]], from, placing.bytes);
    places[placing.partition] += placing.bytes;
    from += placing.bytes;
  }
}

}  // namespace kindb
