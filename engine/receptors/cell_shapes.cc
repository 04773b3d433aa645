#include "engine/receptors/cell_shapes.h"

#include <array>

#include "engine/io/cell.h"
#include "engine/io/line_reader.h"
#include "engine/receptors/receptor.h"

namespace kindb {

bool has_lower_case(std::string_view text) {
  return std::ranges::any_of(text, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

bool is_cdr3_text(std::string_view text, bool with_marks) {
  return std::ranges::all_of(text, [&](char letter) {
    return static_cast<unsigned char>((letter | 0x20) - 'a') < 26 ||
           (with_marks && std::string_view("*_?~#.").find(letter) != std::string_view::npos);
  });
}

bool looks_like_peptide(std::string_view text) {
  const auto has_only = [&](const char* letters) { return text.find_first_not_of(letters) == std::string_view::npos; };
  return text.size() >= 5 && (has_only("ACDEFGHIKLMNPQRSTVWYX*_?~#.") || has_only("acdefghiklmnpqrstvwyx*?~#")) &&
         !looks_like_nucleotides(text);
}

bool looks_like_junction(std::string_view text) {
  return !text.empty() && (text.front() | 0x20) == 'c' && is_any_of(text.substr(text.size() - 1), {"f", "w"}) &&
         looks_like_peptide(text);
}

bool looks_like_nucleotides(std::string_view text) {
  constexpr size_t kEnough = 48;
  text = text.substr(0, kEnough);
  return text.size() >= 15 && text.find_first_not_of("ACGTNacgtn") == std::string_view::npos &&
         std::ranges::all_of(std::array{"Aa", "Cc", "Gg", "Tt"},
                             [&](const char* base) { return text.find_first_of(base) != std::string_view::npos; });
}

char segment_of_call(std::string_view text) {
  // Most cells can be ruled out without spelling them as genes.
  if (text.size() < 5 || !is_any_of(text.substr(0, 2), {"tr", "tc", "ig", "ho", "mu"})) return 0;
  const std::string gene = imgt_gene(text);
  const bool numbered = gene.size() > 4 && gene[4] >= '0' && gene[4] <= '9' && !imgt_locus(gene).empty();
  return numbered && (gene[3] == 'V' || gene[3] == 'J') ? gene[3] : '\0';
}

std::optional<double> read_real(std::string_view text, std::optional<char> decimal_mark) {
  const std::optional<Number> number = decimal_mark ? read_number(text, *decimal_mark) : read_number(text);
  if (!number) return std::nullopt;
  return std::visit([](auto value) { return static_cast<double>(value); }, *number);
}

std::vector<ListedChain> split_chains(std::string_view cell) {
  std::vector<ListedChain> chains;
  for (size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
    end = cell.find(';', begin);
    const std::string_view entry = cell.substr(begin, end - begin);
    const size_t colon = entry.find(':');
    const std::string_view locus = colon != std::string_view::npos ? imgt_locus(entry.substr(0, colon)) : "";
    const std::string_view text = trim_blanks(locus.empty() ? entry : entry.substr(colon + 1));
    ListedChain& chain = chains.emplace_back(ListedChain{locus, text.substr(0, text.find('+'))});
    for (size_t plus = text.find('+'); plus != std::string_view::npos; plus = text.find('+', plus + 1)) {
      const std::string_view call = text.substr(plus + 1);
      if (const char segment = segment_of_call(call); segment != 0) (segment == 'V' ? chain.v : chain.j) = call;
    }
  }
  return chains;
}

bool lists_junctions(std::string_view cell) {
  // A junction begins with C, and a locus with T or I.
  if (cell.size() < 5 || !is_any_of(cell.substr(0, 1), {"c", "t", "i"})) return false;
  if (!may_list_chains(cell)) return looks_like_junction(cell);
  const std::vector<ListedChain> chains = split_chains(cell);
  const auto is_chain = [](const ListedChain& chain) { return is_cdr3_text(chain.text, /*with_marks=*/true); };
  return std::ranges::any_of(chains, looks_like_junction, &ListedChain::text) && std::ranges::all_of(chains, is_chain);
}

}  // namespace kindb
