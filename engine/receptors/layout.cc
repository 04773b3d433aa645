#include "engine/receptors/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace kindb {
namespace {

using Names = std::initializer_list<std::string_view>;

// In AIRR `cdr3` holds nucleotides, so it comes last and counts only alone.
constexpr std::array<std::string_view, 7> kJunctionNames{"junction_aa", "amino_acid", "aaSeqCDR3", "AA. Seq. CDR3",
                                                         "cdr3b",       "cdr3s",      "cdr3"};

// Names are compared by their letters and digits, in any case.
std::string bare_name(std::string_view name) {
  std::string bare;
  for (const char letter : name) {
    if (letter >= 'A' && letter <= 'Z') bare += static_cast<char>(letter | 0x20);
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) bare += letter;
  }
  return bare;
}

// These are most of a file's bytes, and no annotation.
bool is_alignment_detail(std::string_view name) {
  const auto among = [](std::string_view list, std::string_view word) {
    return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
  };
  constexpr std::string_view kWhole =
      " sequence sequenceaa sequencealignment sequencealignmentaa germlinealignment germlinealignmentaa quality "
      "qualityalignment revcomp nucleotide rearrangement extendedrearrangement clonalsequence clonalsequencequality "
      "targetsequences targetqualities refpoints allvalignments alldalignments alljalignments allcalignments np1length "
      "np2length n1insertion n2insertion n1insertions n2insertions n1index n2index d5deletion d3deletion d5deletions "
      "d3deletions ";
  constexpr std::string_view kOfAGene =
      " cigar score identity support evalue sequencestart sequenceend germlinestart germlineend alignmentstart "
      "alignmentend index deletion deletions family familyname familyties allele geneallele alleleties genealleleties ";
  return name.empty() || among(kWhole, name) || name.starts_with("fwr") || name == "cdr1" || name == "cdr2" ||
         (among(" v d j c ", name.substr(0, 1)) && among(kOfAGene, name.substr(1)));
}

}  // namespace

RepertoireLayout::RepertoireLayout(std::span<const std::string> header) {
  std::vector<std::string> names;
  std::ranges::transform(header, std::back_inserter(names), bare_name);
  std::vector<bool> used(names.size());
  // With `all` false, only the first name that is there.
  const auto find = [&](std::span<const std::string_view> wanted, bool all) {
    Columns columns;
    for (const std::string_view name : wanted) {
      const size_t column = std::ranges::find(names, bare_name(name)) - names.begin();
      if (column == names.size() || (!all && !columns.empty())) continue;
      columns.push_back(column);
      used[column] = true;
    }
    return columns;
  };
  const auto first = [&](Names wanted) { return find(wanted, false); };
  const auto each = [&](Names wanted) { return find(wanted, true); };

  Chain chain;
  // VDJtools' cdr3aa and immunarch's CDR3.aa are whole junctions, unlike AIRR's cdr3_aa.
  chain.bare_cdr3 = first({"cdr3_aa"});
  chain.junction =
      find(std::span(kJunctionNames).first(kJunctionNames.size() - (chain.bare_cdr3.empty() ? 0 : 1)), false);
  if (!chain.bare_cdr3.empty() && header[chain.bare_cdr3[0]].find_first_of("_ ") == std::string::npos)
    chain.junction.push_back(std::exchange(chain.bare_cdr3, {})[0]);
  if (chain.junction.empty() && std::ranges::count(names, "") + 1 == std::ssize(names))
    chain.junction = first({"sequence", "sequences", "junction", "aa", "peptide"});
  if (!chain.junction.empty() || !chain.bare_cdr3.empty()) {
    chain.v = first({"v_call", "v_gene", "vGeneName", "v_resolved", "vMaxResolved", "allVHitsWithScore", "All V hits",
                     "bestVHit", "v.segm", "V.name", "v"});
    chain.j = first({"j_call", "j_gene", "jGeneName", "j_resolved", "jMaxResolved", "allJHitsWithScore", "All J hits",
                     "bestJHit", "j.segm", "J.name", "j"});
    if (chain.v.empty() && !chain.junction.empty() && names[chain.junction[0]] == "cdr3b")
      chain.v = first({"TRBV"}), chain.j = chain.j.empty() ? first({"TRBJ"}) : chain.j;
    chains.push_back(chain);
  } else {
    // As VDJdb, McPAS and tcrdist name them.
    chains = {{first({"cdr3.alpha", "CDR3.alpha.aa", "cdr3_a_aa"}),
               {},
               first({"v.alpha", "TRAV", "v_a_gene"}),
               first({"j.alpha", "TRAJ", "j_a_gene"}),
               "TRA"},
              {first({"cdr3.beta", "CDR3.beta.aa", "cdr3_b_aa"}),
               {},
               first({"v.beta", "TRBV", "v_b_gene"}),
               first({"j.beta", "TRBJ", "j_b_gene"}),
               "TRB"}};
    std::erase_if(chains, [](const Chain& one) { return one.junction.empty(); });
  }
  repertoire = first({"repertoire_id", "repertoire", "sample_name"});
  locus = first({"locus", "chain", "gene"});
  cell = first({"cell_id", "barcode", "cell"});
  must_hold = each({"productive", "is_cell", "high_confidence"});
  frame = first({"frame_type", "sequenceStatus"});
  // Counts that are not used, such as a cell's UMIs, stay as annotations.
  const std::vector<bool> without_counts = used;
  count = each({"count", "counts", "clones", "templates", "count (templates)", "count (templates/reads)"});
  counts_molecules = count.empty();
  std::ranges::copy(each({"duplicate_count", "umi_count", "consensus_count", "uniqueUMICount", "uniqueMoleculeCount",
                          "cloneCount", "readCount", "count (reads)", "seq_reads", "reads"}),
                    std::back_inserter(count));
  shares = first({"frequency", "freq", "fraction", "proportion", "cloneFraction", "abundance"});
  recognised = std::ranges::count(used, true);
  for (size_t column = 0; column < names.size(); ++column) {
    const bool counted = cell.empty() && count.size() == 1 && count[0] == column;
    if (!without_counts[column] && !counted && !is_alignment_detail(names[column])) annotations.push_back(column);
  }
}

std::string RepertoireLayout::cdr3_names() {
  return fmt::format("{}, aminoAcid, cdr3_aa, cdr3.alpha or cdr3.beta", fmt::join(kJunctionNames, ", "));
}

}  // namespace kindb
