#include "engine/io/source_list.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "engine/core/error.h"
#include "engine/io/cell.h"
#include "engine/io/file_names.h"
#include "engine/io/table_reader.h"

namespace kindb {
namespace {

using SheetRow = std::vector<std::string>;

bool is_on_disk(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

bool names_files(const std::string& cell) { return is_sequence_file(cell) || is_on_disk(cell); }

// A word such as "control" may be a folder's name by chance.
bool is_bare_folder(const std::string& cell) {
  struct stat status{};
  return cell.find('/') == std::string::npos && stat(cell.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_list_comment(const std::string& text) { return text.starts_with('#') && !is_on_disk(text); }

// The header's column of samples; nothing if this row is no header.
std::optional<size_t> sample_column(const SheetRow& row) {
  if (std::ranges::count(row, "") + 2 > std::ssize(row)) return std::nullopt;
  SheetRow words;
  for (const std::string& cell : row) {
    std::string& word = words.emplace_back();
    for (const unsigned char letter : cell) {
      if (std::isalnum(letter) != 0) word += static_cast<char>(std::tolower(letter));
    }
  }
  for (const char* name : {"sample", "sampleid", "samplename", "samples", "alias", "name", "id"}) {
    if (const auto found = std::ranges::find(words, name); found != words.end()) return found - words.begin();
  }
  return std::nullopt;
}

// The separator that sets the most files apart in cells of their own; nothing if none does, as in a plain list.
std::optional<char> sheet_separator(const TableReader& table) {
  std::optional<char> best;
  ptrdiff_t most = 0;
  for (const char separator : TableReader::kSeparators) {
    ptrdiff_t score = 0;
    for (const SheetRow& row : table.head(separator)) {
      if (row.size() < 2) continue;
      score += sample_column(row) ? 1 : is_list_comment(row[0]) ? 0 : std::ranges::count_if(row, names_files);
    }
    if (score > most) best = separator;
    most = std::max(most, score);
  }
  return best;
}

// macOS writes an accent as a mark of its own after the letter, in U+0300 to U+036F.
bool is_accent_mark(char first_byte) { return first_byte == '\xCC' || first_byte == '\xCD'; }

// East Asian keyboards type ASCII as the wide forms U+FF01 to U+FF5E.
std::string in_usual_width(std::string text) {
  for (size_t at = 0; at + 2 < text.size(); ++at) {
    if (text[at] == '\xEF' && (text[at + 1] == '\xBC' || text[at + 1] == '\xBD'))
      text.replace(at, 3, 1, static_cast<char>(' ' + ((text[at + 1] & 1) << 6) + (text[at + 2] & 0x3F)));
  }
  return text;
}

// A sample whose rows spell it in two ways would be silently split. The ways are letter case or width, a final full
// stop, and an accent that is joined to its letter or not.
void require_one_spelling(const std::vector<ListEntry>& entries, const std::string& path) {
  const bool has_marks = std::ranges::any_of(
      entries, [](const ListEntry& entry) { return std::ranges::any_of(entry.sample, is_accent_mark); });
  std::map<std::string, std::string_view> spellings;
  for (const ListEntry& entry : entries) {
    std::string plain;
    for (const char byte : in_usual_width(entry.sample)) {
      if (has_marks && is_accent_mark(byte) && !plain.empty()) plain.pop_back();
      if (!has_marks || static_cast<unsigned char>(byte) < 0x80) {
        plain += static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
      } else if ((byte & 0x40) != 0) {
        plain += '?';
      }
    }
    if (plain.ends_with('.')) plain.pop_back();
    if (const std::string_view first = spellings.emplace(plain, entry.sample).first->second; first != entry.sample)
      throw InputError(fmt::format("{}: {} and {} may be one sample; spell them alike, or more differently", path,
                                   first, entry.sample));
  }
}

// Without a header, the first column has the samples.
std::vector<ListEntry> read_sample_sheet(TableReader& table, char separator, const std::string& path) {
  const std::vector<SheetRow> head = table.head(separator);
  const auto header = std::ranges::find_if(head, [](const SheetRow& row) { return sample_column(row).has_value(); });
  const bool has_header =
      header != head.end() && std::none_of(head.begin(), header, [](const SheetRow& row) {
        return std::ranges::any_of(row, [](const std::string& cell) { return is_sequence_file(cell); });
      });
  size_t samples_at = 0;
  table.start(separator);
  if (has_header) {
    samples_at =
        sample_column(*header).value_or(0) + (has_row_names(*header, {header + 1, head.end()}, separator) ? 1 : 0);
    for (auto row = head.begin(); row <= header; ++row) table.next();
  }
  std::vector<SheetRow> rows;
  std::vector<bool> has_files;
  for (TableReader::Row cells; !(cells = table.next()).empty();) {
    SheetRow row(cells.begin(), cells.end());
    if (is_list_comment(row[0])) continue;
    if (samples_at >= row.size() || row[samples_at].empty()) table.fail("this row names no sample");
    if (!has_header && is_sequence_file(row[0]))
      table.fail("a sheet begins each row with its sample, or has a column that is headed \"sample\"");
    has_files.resize(std::max(has_files.size(), row.size()));
    const auto is_plain = [](const std::string& cell) { return names_files(cell) && !is_bare_folder(cell); };
    const bool has_plain = std::ranges::any_of(row, is_plain);
    for (size_t column = 0; column < row.size(); ++column) {
      if (column != samples_at && !has_files[column])
        has_files[column] = has_plain ? is_plain(row[column]) : names_files(row[column]);
    }
    rows.push_back(std::move(row));
  }
  std::vector<ListEntry> entries;
  for (const SheetRow& row : rows) {
    const std::string place = fmt::format("{}, sample {}", path, row[samples_at]);
    SheetRow sources;
    for (size_t column = 0; column < row.size(); ++column) {
      if (has_files[column] && !is_missing(row[column])) sources.push_back(row[column]);
    }
    if (sources.empty()) throw InputError(place + ": its row names no file that exists");
    const auto is_fasta = [](const std::string& cell) { return is_sequence_file(cell) && !is_reads_file(cell); };
    if (std::ranges::any_of(sources, is_reads_file) && std::ranges::any_of(sources, is_fasta)) {
      throw InputError(place +
                       ": its row names both FASTQ and FASTA, which may be a reference; remove one of those columns, "
                       "or give each file a row to pool them");
    }
    for (std::string& source : sources) entries.push_back({std::move(source), row[samples_at], place});
  }
  require_one_spelling(entries, path);
  return entries;
}

}  // namespace

std::vector<ListEntry> read_source_list(const std::string& path) {
  std::string text;  // a pipe cannot be read again as a sheet
  std::vector<ListEntry> entries;
  bool may_be_sheet = false;
  for (LineReader lines(open_bytes(path), path); const auto line = lines.next_as_is();) {
    text.append(*line).push_back('\n');
    std::string source(trim_blanks(*line));
    if (source.size() > 2 && source.starts_with('"') && source.ends_with('"'))
      source = source.substr(1, source.size() - 2);
    if (source.empty() || is_list_comment(source)) continue;
    may_be_sheet =
        may_be_sheet || (source.find_first_of(TableReader::kSeparators) != std::string::npos && !is_on_disk(source));
    entries.push_back({std::move(source), "", fmt::format("{}:{}", path, lines.lines_read())});
  }
  if (may_be_sheet) {
    TableReader table(std::make_unique<PrefixedStream>(text), path);
    if (const auto separator = sheet_separator(table)) entries = read_sample_sheet(table, *separator, path);
  }
  if (entries.empty()) throw InputError(fmt::format("{}: lists no file", path));
  return entries;
}

}  // namespace kindb
