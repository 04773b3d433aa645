#include "engine/receptors/repertoire_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/json.h"

namespace kindb {

namespace {

// Nearly every CDR3 is, and needs neither a copy nor another look. Eight letters are judged at once.
bool is_long_and_folded(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  if (text.size() < 8 || text.size() > kLongestCdr3) return false;
  const auto faults_at = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, &text[at], 8);
    return word | (word - 'A' * kOnes) | (word + (0x7F - 'Z') * kOnes);
  };
  uint64_t faults = faults_at(text.size() - 8) | faults_at(0) | faults_at(std::min<size_t>(8, text.size() - 8));
  for (size_t at = 16; at + 8 < text.size(); at += 8) faults |= faults_at(at);
  return (faults & 0x80 * kOnes) == 0;
}

bool is_odd_letter(char letter) {
  return letter == 'B' || letter == 'J' || letter == 'O' || letter == 'U' || letter == 'Z';
}

}  // namespace

RepertoireReader::RepertoireReader(std::shared_ptr<const RepertoireHead> head, const std::string& path)
    : path_(path), table_(head->separator, path), head_(std::move(head)) {}

RepertoireReader::RepertoireReader(std::unique_ptr<ByteStream> bytes, const std::string& path, size_t block_bytes)
    : path_(path), table_(std::move(bytes), path, block_bytes), head_(std::make_shared<RepertoireHead>(table_, path)) {
  table_.start(head_->separator);
  for (size_t row = 0; row < head_->rows_to_skip; ++row) table_.next();
}

bool RepertoireReader::next_row() {
  const std::vector<std::string>& header = head_->header;
  do {
    row_ = table_.next();
  } while (!row_.empty() && row_[0] == header[0] && std::ranges::equal(row_, header));  // files were joined
  if (row_.empty()) return false;
  if (row_.size() > header.size() && !std::ranges::all_of(row_.subspan(header.size()), &std::string_view::empty))
    table_.fail(fmt::format("this row has {} fields, but the header has {}", row_.size(), header.size()));
  // Editors drop empty cells at a line's end, so only a short row without a newline shows a cut.
  if (row_.size() < header.size() && table_.row_lacks_newline())
    table_.fail(
        fmt::format("the file ends after {} of this row's {} fields: it is truncated", row_.size(), header.size()));
  ++tally_.rows;
  row_given_ = false;
  return true;
}

bool RepertoireReader::is_productive() const {
  for (const size_t column : head_->layout.must_hold) {
    const std::string_view flag = column < row_.size() ? row_[column] : "";
    // Cell Ranger writes None for a contig that it could not show to be productive.
    if (is_any_of(flag, {"f", "false", "none", "no", "n", "0", "0.0"})) return false;
    if (!is_missing(flag) && !is_any_of(flag, {"t", "true", "yes", "y", "1", "1.0"}))
      table_.fail(fmt::format("{} must be true or false, not '{}'", head_->header[column], flag.substr(0, 40)));
  }
  const std::string_view frame = value(head_->layout.frame);
  return frame.empty() || is_any_of(frame, {"in"});
}

int64_t RepertoireReader::read_count() const {
  const std::string_view given = value(head_->layout.count);
  if (given.empty() || (head_->layout.counts_molecules && !cell().empty())) return 1;
  if (uint32_t plain = 0; std::from_chars(given.begin(), given.end(), plain) == std::from_chars_result{given.end(), {}})
    return plain;
  std::string text(given);
  const size_t mark =
      std::ranges::find_if(text, [](char letter) { return letter == '.' || letter == ','; }) - text.begin();
  const bool grouped = text.size() - mark == 4 && text.find_first_of("eE") == std::string::npos;
  std::ranges::replace(text, ',', '.');
  double count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (grouped || end != text.data() + text.size() || !(count >= 0 && count <= 1e15) || count != std::floor(count))
    table_.fail(
        fmt::format("the count '{}' is not a whole number written without thousands separators", given.substr(0, 40)));
  return static_cast<int64_t>(count);
}

// MiXCR's scores would make every call different, so they are cut off before it is looked up.
const RepertoireReader::Gene& RepertoireReader::gene(std::string_view call) {
  call = {call.begin(),
          std::ranges::find_if(call, [](char letter) { return letter == '*' || letter == '(' || letter == ','; })};
  const uint32_t number = calls_(call);
  if (number < genes_.size()) return genes_[number];
  std::string name = imgt_gene(call);
  const std::string_view locus = imgt_locus(name.empty() ? call : name);
  return genes_.emplace_back(Gene{std::move(name), locus});
}

std::string_view RepertoireReader::locus_named(std::string_view name) {
  const uint32_t number = locus_names_(name);
  return number < loci_.size() ? loci_[number] : loci_.emplace_back(imgt_locus(name));
}

// Alpha and delta chains share V genes, so J tells the locus better.
void RepertoireReader::read_genes(const RepertoireLayout::Chain& chain) {
  static const Gene none;
  const Gene &v = chain.v.empty() ? none : gene(value(chain.v)), &j = chain.j.empty() ? none : gene(value(chain.j));
  receptor_.v = v.name, receptor_.j = j.name;
  const std::string_view named = value(head_->layout.locus);
  receptor_.locus = chain.locus.empty() && !named.empty() ? locus_named(named) : chain.locus;
  if (receptor_.locus.empty()) receptor_.locus = j.locus.empty() ? v.locus : j.locus;
}

bool RepertoireReader::read_chain(const RepertoireLayout::Chain& chain) {
  const std::string_view junction = value(chain.junction), text = junction.empty() ? value(chain.bare_cdr3) : junction;
  // A spreadsheet's last row, and what TRUST4 writes for an incomplete CDR3.
  if (text.empty() || (text.size() <= 7 && is_any_of(text, {"total", "partial"}))) return false;
  const bool folded = is_long_and_folded(text);
  if (!folded && !is_cdr3_text(text, /*with_marks=*/false) && is_cdr3_text(text, /*with_marks=*/true)) return false;
  receptor_.repertoire = value(head_->layout.repertoire);
  receptor_.count = read_count();
  read_genes(chain);
  try {
    if (junction.empty()) {
      const bool tryptophan = receptor_.locus == "IGH" || is_any_of(receptor_.j, {"TRAJ33", "TRAJ38", "TRAJ55"});
      fold_cdr3(fmt::format("C{}{}", text, tryptophan ? 'W' : 'F'), cdr3_);
      ++tally_.completed;
    } else if (!folded) {
      fold_cdr3(text, cdr3_);
    }
  } catch (const InputError& error) {
    table_.fail(error.what());
  }
  receptor_.cdr3 = folded && !junction.empty() ? text : cdr3_;
  if (tally_.rows <= RepertoireTally::kRowsWatched && tally_.first_odd_cdr3.empty() &&
      std::ranges::any_of(receptor_.cdr3, is_odd_letter))
    tally_.first_odd_cdr3 = receptor_.cdr3, tally_.first_odd_row = tally_.rows;
  return true;
}

const Receptor* RepertoireReader::next() {
  for (;;) {
    while (next_chain_ >= head_->layout.chains.size()) {
      if (!next_row()) return nullptr;
      if (is_productive()) next_chain_ = 0;
    }
    if (!read_chain(head_->layout.chains[next_chain_++])) continue;
    if (!std::exchange(row_given_, true)) ++tally_.rows_given;
    return &receptor_;
  }
}

std::string RepertoireReader::annotations() const {
  std::string json;
  for (const size_t column : head_->layout.annotations) {
    if (column >= row_.size() || is_any_of(row_[column], {"", "null"})) continue;
    append_json(json += json.empty() ? '{' : ',', head_->header[column]);
    append_json(json += ':', row_[column]);
  }
  return json.empty() ? json : json + '}';
}

RepertoireTally RepertoireReader::take_tally() { return std::exchange(tally_, {}); }

void RepertoireTally::append(const RepertoireTally& later) {
  if (first_odd_cdr3.empty() && rows + later.first_odd_row <= kRowsWatched)
    first_odd_cdr3 = later.first_odd_cdr3, first_odd_row = rows + later.first_odd_row;
  rows += later.rows, rows_given += later.rows_given, completed += later.completed;
}

std::vector<std::string> RepertoireTally::warnings(const RepertoireHead& head, const std::string& path) const {
  std::vector<std::string> all = head.warnings;
  if (rows == 0) all.push_back(fmt::format("{}: has no rows", path));
  if (rows_given != rows)
    all.push_back(
        fmt::format("{}: {} of {} rows have no productive CDR3, and were left out", path, rows - rows_given, rows));
  if (!first_odd_cdr3.empty())
    all.push_back(
        fmt::format("{}: is {} a CDR3? It has a letter that is no standard amino acid", path, first_odd_cdr3));
  if (completed != 0) {
    all.push_back(
        fmt::format("{}: {} CDR3s come from cdr3_aa, which lacks a junction's end residues; C and F (W for IGH) were "
                    "added, so that they "
                    "compare with other files'",
                    path, completed));
  }
  return all;
}

}  // namespace kindb
