#include "engine/receptors/pairing.h"

#include "engine/core/error.h"

namespace kindb {

// Equal for all spellings of a gene, and 0 if it is unresolved.
uint32_t Pairing::gene_number(std::string_view call) {
  const uint32_t number = calls_(call);
  if (number == keys_of_calls_.size()) {
    const std::string key = gene_key(call);
    keys_of_calls_.push_back(key.empty() ? 0 : gene_keys_(key) + 1);
  }
  return keys_of_calls_[number];
}

Pairing::Kind Pairing::kind_of(const Receptor& receptor, int set_index) {
  constexpr size_t kMostGenes = 1 << 23, kMostLoci = 127;
  const uint32_t v = gene_number(receptor.v);
  const uint32_t j = gene_number(receptor.j);
  Kind kind{.traits = {}, .genes = gene_pairs_.of_words(v, j), .lacks_genes = false};
  if (nearness_.genes != Genes::kIgnore) {
    kind.traits.genes = nearness_.genes == Genes::kVj ? kind.genes : v;
    kind.lacks_genes = v == 0 || (nearness_.genes == Genes::kVj && j == 0);
  }
  kind.traits.unresolved = kind.lacks_genes && !nearness_.unresolved_match;
  kind.traits.locus = receptor.locus.empty() ? 0 : loci_(receptor.locus) + 1;
  kind.traits.set_index = set_index;
  if (gene_pairs_.size() + gene_keys_.size() >= kMostGenes || loci_.size() > kMostLoci)
    throw InputError("a search takes at most 2^23 combinations of genes and 127 loci");
  return kind;
}

}  // namespace kindb
