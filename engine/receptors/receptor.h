#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kindb {

constexpr size_t kLongestCdr3 = 128;
constexpr int kMostEdits = 3;

// Borrowed text; empty where nothing is known. The CDR3 is in upper-case letters.
struct Receptor {
  std::string_view repertoire;
  std::string_view cdr3;
  std::string_view v;
  std::string_view j;
  std::string_view locus;
  int64_t count = 1;
};

enum class Metric : uint8_t { kLevenshtein, kHamming };
// The genes that must match.
enum class Genes : uint8_t { kIgnore, kV, kVj };

// When two receptors are neighbours. Known loci must always agree.
struct Nearness {
  int max_distance = 1;
  Metric metric = Metric::kLevenshtein;
  Genes genes = Genes::kIgnore;
  // Whether two unresolved genes match, as they do in CompAIRR's overlap. Otherwise such a gene matches none.
  bool unresolved_match = false;
};

// Puts `text` in `cdr3` in upper case. Throws InputError unless it is 1 to kLongestCdr3 letters.
void fold_cdr3(std::string_view text, std::string& cdr3);

// INT_MAX if the metric cannot compare the two, as Hamming's cannot if their lengths differ.
[[nodiscard]] int edit_distance(std::string_view a, std::string_view b, Metric metric);

// The first gene of a call in any vendor's spelling, as IMGT spells it, without the allele. Empty if it is unresolved.
[[nodiscard]] std::string imgt_gene(std::string_view call);
// Equal for calls of one gene. Whether IMGT writes TRBV5 or TRBV5-1 depends on the species, so both have one key.
[[nodiscard]] std::string gene_key(std::string_view call);
// "TRB" for TRB, TCRB, beta or a TRB gene; empty if it names no locus.
[[nodiscard]] std::string_view imgt_locus(std::string_view name);

}  // namespace kindb
