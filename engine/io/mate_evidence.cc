#include "engine/io/mate_evidence.h"

#include <algorithm>
#include <cctype>

#include "engine/core/error.h"
#include "engine/io/read_names.h"

namespace kindb {
namespace {

bool parts_words(std::string_view name, size_t at) {
  return at >= name.size() || std::string_view("._-/ ").find(name[at]) != std::string_view::npos;
}

// Removes the next line that is not empty from `text`.
std::string_view take_line(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), text.size()));
  std::string_view line = text.substr(0, text.find('\n'));
  line = line.substr(0, line.find('\r'));
  text.remove_prefix(line.size());
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

}  // namespace

// The last R1 or R2 wins, wherever it stands, and then the last bare 1 or 2. Trimmomatic adds P for paired or U.
MateName MateName::of(const std::string& name) {
  for (const size_t letters_before : {1, 0}) {
    for (size_t at = name.size(); at-- > 1 + letters_before;) {
      if (name[at] != '1' && name[at] != '2') continue;
      const size_t begin = at - letters_before - 1, end = at + (name[at + 1] == 'P' || name[at + 1] == 'U' ? 2 : 1);
      if (!parts_words(name, begin) || !parts_words(name, end) || (letters_before == 1 && (name[at - 1] | 0x20) != 'r'))
        continue;
      const std::string_view rest = std::string_view(name).substr(end);
      return {name.substr(0, begin).append(rest == "_001" ? "" : rest), name[at] - '0', name[at + 1] == 'U'};
    }
  }
  return {name};
}

bool differ_in_mate_marks(std::string_view first, std::string_view second) {
  const auto is_mark = [](std::string_view path, size_t at) {
    return at > 0 && at + 1 < path.size() && path[at] >= '1' && path[at] <= '4' &&
           (parts_words(path, at - 1) || (path[at - 1] | 0x20) == 'r') &&
           std::isdigit(static_cast<unsigned char>(path[at + 1])) == 0;
  };
  if (first.size() != second.size()) return false;
  for (size_t at = 0; at < first.size(); ++at) {
    if (first[at] != second[at] && !(is_mark(first, at) && is_mark(second, at))) return false;
  }
  return true;
}

// A SequenceReader would fill its large buffer, and fail where the glance ends.
FirstReads FirstReads::of(const Sample& file) {
  constexpr size_t kGlance = 1024, kLettersKept = 64;
  FirstReads first;
  if (!file.stamp) return first;
  std::string start;
  try {
    start = read_start(file.paths[0], kGlance);
  } catch (const InputError&) {
    return first;
  }
  first.format = sequence_format(start);
  const bool fastq = first.format == SequenceFormat::kFastq;
  first.readable = fastq || first.format == SequenceFormat::kFasta || first_mark(start) == '\0';
  for (std::string_view text = start; first.readable && first.count < first.reads.size();) {
    const std::string_view title = take_line(text), letters = take_line(text);
    const bool cut_short = text.empty() && letters.size() < kLettersKept;
    if (!title.starts_with(fastq ? '@' : '>') || (cut_short && first.count != 0)) break;
    if (first.count == 0) first.mate = mate_number(title.substr(1));
    first.reads[first.count++] = {std::string(title.substr(1, title.find_first_of(" \t") - 1)),
                                  std::string(letters.substr(0, letters.starts_with('+') ? 0 : kLettersKept))};
    // A read that is empty or wrapped is not followed further.
    if (fastq && (!take_line(text).starts_with('+') || take_line(text).size() != letters.size())) break;
  }
  return first;
}

bool FirstReads::agree_with(const FirstReads& second) const {
  if (count == 0 || second.count == 0) return readable && second.readable && count == second.count;
  if (format != second.format || !are_mates(reads[0].name, second.reads[0].name)) return false;
  if (count == 1 || second.count == 1) return true;
  // Reads that are numbered 1, 2 in one file and 2, 3 in another are no mates.
  const bool shifted = reads[1].name == second.reads[0].name && reads[1].name != reads[0].name;
  return !shifted && are_mates(reads[1].name, second.reads[1].name);
}

bool FirstReads::are_copies_of(const FirstReads& other) const {
  constexpr size_t kEnough = 20;
  // A sequencer writes a run of N or G in both mates of a failed cluster, and a trimmer may leave nothing.
  const auto is_blank = [](std::string_view letters) {
    return letters.empty() || letters.substr(0, kEnough).find_first_not_of(letters[0]) == std::string_view::npos;
  };
  if (mate != 0 && other.mate != 0 && mate != other.mate) return false;
  bool compared = false;
  for (size_t read = 0; read < std::min(count, other.count); ++read) {
    const std::string &own = reads[read].letters, &others = other.reads[read].letters;
    if (is_blank(own) || is_blank(others)) continue;
    compared = true;
    if (own.find(others.substr(0, kEnough)) == std::string::npos &&
        others.find(own.substr(0, kEnough)) == std::string::npos)
      return false;
  }
  return compared;
}

bool FirstReads::are_barcodes() const {
  constexpr size_t kLongestBarcode = 24;
  return count != 0 && !reads[0].letters.empty() && reads[0].letters.size() <= kLongestBarcode &&
         reads[0].letters.size() == reads[count - 1].letters.size();
}

}  // namespace kindb
