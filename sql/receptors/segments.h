// A receptor's record holds what searches need, so that they read no SQLite table.
#pragma once

#include "engine/receptors/cdr3_index.h"
#include "sql/catalogue/record_log.h"

namespace kindb::sql {

// Of a repertoire's, a gene's or a locus's name.
constexpr size_t kLongestReceptorName = 4096;

void encode_receptor(const Receptor& receptor, std::vector<std::byte>& record);
[[nodiscard]] Receptor decode_receptor(Bytes record);

[[nodiscard]] std::shared_ptr<const SegmentFormat> receptor_format();

// A draft's is built now, over its first `records`.
[[nodiscard]] Cdr3Index index_of(const SegmentReader& segment, size_t records);

}  // namespace kindb::sql
