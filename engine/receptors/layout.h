// Which column of a repertoire table holds what, in the formats of AIRR, 10x, Adaptive, MiXCR and VDJdb.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace kindb {

struct RepertoireLayout {
  // In order of preference: a row's first cell that has a value counts.
  using Columns = std::vector<size_t>;

  // A row of VDJdb's paired table has two.
  struct Chain {
    Columns junction;
    Columns bare_cdr3;  // without the junction's two end residues
    Columns v, j;
    std::string_view locus;
  };

  // With no chain if no column holds CDR3s.
  explicit RepertoireLayout(std::span<const std::string> header);

  // For a message.
  [[nodiscard]] static std::string cdr3_names();

  std::vector<Chain> chains;
  Columns repertoire, count, locus, cell;
  // The counts are of reads or UMIs, so a row that names its cell counts 1 instead.
  bool counts_molecules = false;
  Columns shares;     // frequencies, which are no counts
  Columns must_hold;  // a row is left out if any of these is false
  Columns frame;
  Columns annotations;  // the others, less the details of alignments
  size_t recognised = 0;
};

}  // namespace kindb
