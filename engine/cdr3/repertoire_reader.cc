#include "engine/cdr3/repertoire_reader.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/json.h"

namespace kindb {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() == text.size() && strncasecmp(word.data(), text.data(), text.size()) == 0;
  });
}

bool is_missing(std::string_view text) {
  return text.size() <= 4 && is_any_of(text, {"", "none", "null", "na", "n/a", "#n/a", "nan", "-", "."});
}

bool is_letters(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return static_cast<unsigned char>((letter | 0x20) - 'a') < 26; });
}

// Stop codons and broken frames, as the vendors write them.
bool is_broken_cdr3(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) {
    return is_letters({&letter, 1}) || std::string_view("*_?~#.").find(letter) != std::string_view::npos;
  });
}

}  // namespace

// The header is the row, and the separator the one, that gives the most columns of known names.
RepertoireReader::RepertoireReader(std::unique_ptr<ByteStream> bytes, const std::string& path)
    : path_(path), table_(std::move(bytes), path) {
  char separator = 0;
  size_t skipped = 0;
  for (const char tried : TableReader::kSeparators) {
    const auto rows = table_.head(tried);
    for (size_t row = 0; row < rows.size(); ++row) {
      RepertoireLayout layout(rows[row]);
      if (layout.chains.empty() ||
          (layout_ && std::pair(layout.recognised, rows[row].size()) <= std::pair(layout_->recognised, header_.size())))
        continue;
      layout_ = std::move(layout), header_ = rows[row], separator = tried, skipped = row + 1;
    }
  }
  if (!layout_) {
    const auto lines = table_.head(TableReader::kWholeLines);
    const auto is_entry = [](std::string_view line) {
      return is_broken_cdr3(
          line.substr(0, line.find_last_not_of("\",;") + 1).substr(line.starts_with('"') && line.size() > 2 ? 1 : 0));
    };
    if (!lines.empty() && !is_entry(lines[0][0])) {
      throw InputError(
          fmt::format("{}: has no CDR3 column (looked for {}), and is no plain list of CDR3s: it begins '{}'", path,
                      RepertoireLayout::cdr3_names(), lines[0][0].substr(0, 60)));
    }
    const bool bare = lines.empty() || is_broken_cdr3(lines[0][0]);
    separator = bare ? TableReader::kWholeLines : lines[0][0].ends_with(';') ? ';' : ',';
    layout_.emplace(header_ = {"cdr3"});
  }
  table_.start(separator);
  while (skipped-- > 0) table_.next();
}

std::string_view RepertoireReader::value(const RepertoireLayout::Columns& columns) const {
  for (const size_t column : columns) {
    if (column < row_.size() && !is_missing(row_[column])) return row_[column];
  }
  return {};
}

bool RepertoireReader::next_row() {
  do {
    row_ = table_.next();
  } while (!row_.empty() && row_[0] == header_[0] && std::ranges::equal(row_, header_));  // files were joined
  if (row_.empty()) return false;
  if (row_.size() > header_.size() && !std::ranges::all_of(row_.subspan(header_.size()), &std::string_view::empty))
    table_.fail(fmt::format("this row has {} fields, but the header has {}", row_.size(), header_.size()));
  ++rows_;
  return true;
}

bool RepertoireReader::is_productive() const {
  for (const size_t column : layout_->must_hold) {
    const std::string_view flag = column < row_.size() ? row_[column] : "";
    // Cell Ranger writes None for a contig that it could not show to be productive.
    if (is_any_of(flag, {"f", "false", "none", "no", "n", "0", "0.0"})) return false;
    if (!is_missing(flag) && !is_any_of(flag, {"t", "true", "yes", "y", "1", "1.0"}))
      table_.fail(fmt::format("{} must be true or false, not '{}'", header_[column], flag.substr(0, 40)));
  }
  const std::string_view frame = value(layout_->frame);
  return frame.empty() || is_any_of(frame, {"in"});
}

// A cell counts once, however many UMIs it gave.
int64_t RepertoireReader::read_count() const {
  std::string text(value(layout_->count));
  if (text.empty() || !cell().empty()) return 1;
  const size_t mark = text.find_first_of(".,");
  const bool grouped =
      mark != std::string::npos && text.size() - mark == 4 && text.find_first_of("eE") == std::string::npos;
  std::ranges::replace(text, ',', '.');
  double count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (grouped || end != text.data() + text.size() || !(count >= 0 && count <= 1e15) || count != std::floor(count)) {
    table_.fail(fmt::format("the count '{}' is not a whole number written without thousands separators",
                            value(layout_->count).substr(0, 40)));
  }
  return static_cast<int64_t>(count);
}

std::string_view RepertoireReader::gene(std::string_view call) {
  // MiXCR's scores would make every call different.
  call = call.substr(0, call.find_first_of("*(,"));
  if (call.empty()) return {};
  auto found = genes_.find(call);
  if (found == genes_.end()) found = genes_.emplace(call, imgt_gene(call)).first;
  return found->second;
}

bool RepertoireReader::read_chain(const RepertoireLayout::Chain& chain) {
  const std::string_view junction = value(chain.junction), text = junction.empty() ? value(chain.bare_cdr3) : junction;
  if (text.empty() || (!is_letters(text) && is_broken_cdr3(text))) return false;
  if (text.size() >= 18 && text.size() % 3 == 0 && rows_given_ == 0 &&
      text.find_first_not_of("ACGTNacgtn") == std::string_view::npos &&
      std::ranges::all_of(std::string_view("acgt"), [&](char base) {
        return std::ranges::any_of(text, [&](char letter) { return (letter | 0x20) == base; });
      }))
    table_.fail(fmt::format("this CDR3 is in nucleotides; amino acids are needed, in a column named {}",
                            RepertoireLayout::cdr3_names()));
  receptor_ = {value(layout_->repertoire), {}, gene(value(chain.v)), gene(value(chain.j)), chain.locus, read_count()};
  // Alpha and delta chains share V genes, so J tells the locus better.
  for (const std::string_view name : {value(layout_->locus), receptor_.j, receptor_.v}) {
    if (receptor_.locus.empty() && !name.empty()) receptor_.locus = imgt_locus(name);
  }
  try {
    if (junction.empty()) {
      const bool tryptophan = receptor_.locus == "IGH" || is_any_of(receptor_.j, {"TRAJ33", "TRAJ38", "TRAJ55"});
      fold_cdr3(fmt::format("C{}{}", text, tryptophan ? 'W' : 'F'), cdr3_);
      ++completed_;
    } else {
      fold_cdr3(text, cdr3_);
    }
  } catch (const InputError& error) {
    table_.fail(error.what());
  }
  receptor_.cdr3 = cdr3_;
  return true;
}

const Receptor* RepertoireReader::next() {
  for (;;) {
    while (next_chain_ >= layout_->chains.size()) {
      if (!next_row()) return nullptr;
      if (is_productive()) next_chain_ = 0;
    }
    if (!read_chain(layout_->chains[next_chain_++])) continue;
    if (std::exchange(last_row_given_, rows_) != rows_) ++rows_given_;
    return &receptor_;
  }
}

std::string RepertoireReader::annotations() const {
  std::string json;
  for (const size_t column : layout_->annotations) {
    if (column >= row_.size() || is_any_of(row_[column], {"", "null"})) continue;
    append_json(json += json.empty() ? '{' : ',', header_[column]);
    append_json(json += ':', row_[column]);
  }
  return json.empty() ? json : json + '}';
}

std::vector<std::string> RepertoireReader::warnings() const {
  std::vector<std::string> all;
  if (rows_ == 0) all.push_back(fmt::format("{}: has no rows", path_));
  if (rows_given_ != rows_)
    all.push_back(
        fmt::format("{}: {} of {} rows have no productive CDR3, and were left out", path_, rows_ - rows_given_, rows_));
  if (completed_ != 0) {
    all.push_back(
        fmt::format("{}: {} CDR3s come from cdr3_aa, which lacks a junction's end residues; C and F (W for IGH) were "
                    "added, so that they "
                    "compare with other files'",
                    path_, completed_));
  }
  return all;
}

}  // namespace kindb
