#pragma once

#include <deque>

#include "engine/cdr3/head.h"
#include "engine/cdr3/receptor.h"
#include "engine/core/numbering.h"

namespace kindb {

// The productive receptors of a repertoire table, or of a plain list of CDR3s. Anything that could be misread throws an
// InputError with the file, the line and the cause.
class RepertoireReader {
 public:
  RepertoireReader(std::unique_ptr<ByteStream> bytes, const std::string& path);

  // Null at the end. It, and what follows, are valid until the next call. Its repertoire is empty if the file names
  // none.
  const Receptor* next();
  [[nodiscard]] std::string_view cell() const { return value(head_.layout.cell); }
  // A JSON object; empty if the row has no annotation.
  [[nodiscard]] std::string annotations() const;

  // What the user should know about the rows so far.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  [[nodiscard]] std::string_view value(const RepertoireLayout::Columns& columns) const {
    for (const size_t column : columns) {
      if (column < row_.size() && !is_missing(row_[column])) return row_[column];
    }
    return {};
  }
  bool next_row();
  [[nodiscard]] bool is_productive() const;
  [[nodiscard]] int64_t read_count() const;
  bool read_chain(const RepertoireLayout::Chain& chain);
  void read_genes(const RepertoireLayout::Chain& chain);
  struct Gene {
    std::string name;
    std::string_view locus;
  };
  const Gene& gene(std::string_view call);

  std::string path_;
  TableReader table_;
  RepertoireHead head_;
  TableReader::Row row_;
  size_t next_chain_ = SIZE_MAX;
  Receptor receptor_;
  std::string cdr3_;
  Numbering calls_;
  std::deque<Gene> genes_;  // by call
  size_t rows_ = 0, rows_given_ = 0, last_row_given_ = 0, completed_ = 0;
  std::string first_odd_cdr3_;
};

}  // namespace kindb
