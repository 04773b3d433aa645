// What the first lines of a repertoire file tell about the rest.
#pragma once

#include <algorithm>

#include "engine/io/cell.h"
#include "engine/io/table_reader.h"
#include "engine/receptors/layout.h"

namespace kindb {

struct RepertoireHead {
  // Throws InputError if the file is neither a table with a CDR3 column nor a list, or could be misread.
  RepertoireHead(const TableReader& table, const std::string& path);

  char separator = TableReader::kWholeLines;
  size_t rows_to_skip = 0;
  std::vector<std::string> header{"cdr3"};
  RepertoireLayout layout{header};  // with one column of counts at most
  std::vector<std::string> warnings;
};

// In any letter case.
[[nodiscard]] inline bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto same = [](char a, char b) { return a == b || (a >= 'A' && a <= 'z' && (a ^ b) == 0x20); };
  return std::ranges::any_of(words, [&](std::string_view word) { return std::ranges::equal(word, text, same); });
}
// Letters, or those and the vendors' marks for stop codons and broken frames.
[[nodiscard]] bool is_cdr3_text(std::string_view text, bool with_marks);

}  // namespace kindb
