// What the text in one cell of a repertoire table looks like.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

namespace kindb {

// In any letter case.
[[nodiscard]] inline bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto same = [](char a, char b) { return a == b || (a >= 'A' && a <= 'z' && (a ^ b) == 0x20); };
  return std::ranges::any_of(words, [&](std::string_view word) { return std::ranges::equal(word, text, same); });
}

[[nodiscard]] bool has_lower_case(std::string_view text);
// Whether it has only letters, or only those and the vendors' marks for stop codons and broken frames.
[[nodiscard]] bool is_cdr3_text(std::string_view text, bool with_marks);
// Five or more of the standard amino acids and those marks, all in one letter case.
[[nodiscard]] bool looks_like_peptide(std::string_view text);
// A peptide from C to F or W.
[[nodiscard]] bool looks_like_junction(std::string_view text);
[[nodiscard]] bool looks_like_nucleotides(std::string_view text);
// 'V' or 'J' for a call of such a gene in any vendor's spelling, and otherwise 0.
[[nodiscard]] char segment_of_call(std::string_view text);

// The number in a cell. Without a decimal mark, nothing if the number depends on it.
[[nodiscard]] std::optional<double> read_real(std::string_view text, std::optional<char> decimal_mark);

// One of the chains that a cell lists, as in "TRB:CASSF;TRA:CAVF" or "CASSF+TCRBV05-06+TCRBJ02-05". What the cell
// leaves out is empty.
struct ListedChain {
  std::string_view locus;
  std::string_view text;
  std::string_view v = {};
  std::string_view j = {};
};
[[nodiscard]] inline bool may_list_chains(std::string_view cell) {
  return std::ranges::any_of(cell, [](char letter) { return letter == ';' || letter == ':' || letter == '+'; });
}
[[nodiscard]] std::vector<ListedChain> split_chains(std::string_view cell);
// Whether the cell is a junction, or a list of chains with one.
[[nodiscard]] bool lists_junctions(std::string_view cell);

}  // namespace kindb
