// Which receptors may pair, whatever their CDR3s. Every search decides it here.
#pragma once

#include "engine/core/numbering.h"
#include "engine/receptors/receptor.h"

namespace kindb {

// A receptor's genes and locus, as one Pairing has numbered them.
struct Traits {
  uint32_t genes : 23;      // those that must match
  uint32_t unresolved : 1;  // one of those genes is unresolved, so the receptor pairs with nothing
  uint32_t locus : 7;       // 0 if unknown
  uint32_t set_index : 1;   // which of two sets it is in

  // With `two_sets`, only receptors of different sets pair.
  [[nodiscard]] constexpr bool meets(Traits other, bool two_sets) const {
    return genes == other.genes && unresolved == 0 && (set_index != other.set_index) == two_sets &&
           (locus == other.locus || locus == 0 || other.locus == 0);
  }
};

// Gives receptors their Traits. For one thread.
class Pairing {
 public:
  struct Kind {
    Traits traits;
    uint32_t genes;    // equal for receptors with the same V and J, whether or not those must match
    bool lacks_genes;  // one that must match is unresolved
  };

  explicit Pairing(const Nearness& nearness) : nearness_(nearness) {}

  // Throws InputError if there are more genes or loci than Traits can number.
  [[nodiscard]] Kind kind_of(const Receptor& receptor, int set_index = 0);

 private:
  uint32_t gene_number(std::string_view call);

  Nearness nearness_;
  Numbering calls_, gene_keys_, loci_, gene_pairs_;
  std::vector<uint32_t> keys_of_calls_;
};

}  // namespace kindb
