#include "engine/io/slices.h"

#include <array>
#include <cstring>
#include <fstream>

#include "engine/core/error.h"
#include "engine/io/gzip.h"
#include "engine/io/sequence_reader.h"

namespace kindb {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Where the next line begins. A line longer than any title is sequence, and can be cut anywhere.
size_t next_fasta_cut(std::string_view text) {
  constexpr size_t kBeyondTitles = SequenceReader::kLongestTitle + 2;
  const size_t end = text.substr(0, kBeyondTitles).find('\n');
  if (end != kNone) return end + 1;
  if (text.size() <= kBeyondTitles) return kNone;
  if (text.substr(0, kBeyondTitles + 1).find_first_of(">;\r\xEF") != kNone) throw InputError("cannot be cut");
  return kBeyondTitles;
}

size_t next_fasta_record(std::string_view text) {
  size_t at = 0;
  while ((at = text.find('>', at + 1)) != kNone && text[at - 1] != '\n') {
  }
  return at;
}

// A line that begins with '@', two before one that begins with '+'.
size_t next_fastq_cut(std::string_view text) {
  for (size_t at = text.find("\n@"); at != kNone; at = text.find("\n@", at + 1)) {
    const size_t second = text.find('\n', at + 1), third = second != kNone ? text.find('\n', second + 1) : kNone;
    if (third == kNone || third + 1 == text.size()) return kNone;
    if (text[third + 1] == '+') return at + 1;
  }
  return kNone;
}

}  // namespace

Slices::Slices(std::string path, ReadOptions options, size_t slice_bytes, std::optional<uint64_t> first_record)
    : path_(std::move(path)), options_(std::move(options)), first_record_(first_record), version_(version_of(path_)) {
  if (!version_ || version_->bytes < 2 * slice_bytes) return;
  auto raw = PrefixedStream::peek(open_raw(path_));
  bgzf_ = is_bgzf(raw->head());
  if (bgzf_) raw = PrefixedStream::peek(inflate_gzip(std::move(raw), path_));
  fastq_ = raw->head().starts_with('@');
  if (!fastq_ && !raw->head().starts_with('>')) return;
  if (bgzf_) find_bgzf_blocks(slice_bytes);
  for (uint64_t start = 0; !bgzf_ && start < version_->bytes; start += slice_bytes) starts_.push_back({start, start});
}

// Each block's header gives its length, and its last four bytes that of its text.
void Slices::find_bgzf_blocks(size_t slice_bytes) {
  std::ifstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open(path_, std::ios::binary);
  std::array<char, 4 + 18> seam{};
  file.read(&seam[4], 18);
  for (Start at{0, 0}; file;) {
    throw_if_stopped(options_.stop);
    if (!is_bgzf({&seam[4], 18})) return starts_.clear();
    if (starts_.empty() || at.in_text >= starts_.back().in_text + slice_bytes) starts_.push_back(at);
    uint16_t last_byte = 0;
    uint32_t text_bytes = 0;
    std::memcpy(&last_byte, &seam[20], sizeof last_byte);
    at.in_file += last_byte + 1;
    file.seekg(static_cast<std::streamoff>(at.in_file) - 4).read(seam.data(), seam.size());
    std::memcpy(&text_bytes, seam.data(), sizeof text_bytes);
    if (text_bytes > 1 << 16) return starts_.clear();
    at.in_text += text_bytes;
  }
}

// A slice runs from the first cut after its own start to the first after the next one's, so neighbours agree.
std::string_view Slices::read(size_t number, std::string& buffer, size_t furthest_look) const {
  constexpr size_t kFirstLook = 16 << 10;
  auto stream = open_raw(path_, options_, starts_[number].in_file);
  if (bgzf_) stream = inflate_gzip(std::move(stream), path_, fastq_);
  size_t filled = 0;
  bool ended = false;
  const auto read_to = [&](size_t end) {
    if (ended || end <= filled) return;
    if (buffer.size() < end) buffer.resize(end);
    filled += stream->read(std::span(buffer).subspan(filled, end - filled));
    ended = filled < end;
  };
  const auto next_cut = fastq_ ? next_fastq_cut : first_record_ ? next_fasta_record : next_fasta_cut;
  const auto cut_after = [&](size_t start, size_t enough) {
    for (size_t look = kFirstLook; look <= furthest_look; look *= 2) {
      read_to(start + look);
      const std::string_view text = std::string_view(buffer).substr(0, filled).substr(std::min(start, filled), look);
      const size_t cut = next_cut(text);
      if (cut != kNone) return start + cut;
      if (text.size() < look) return filled;
      if (look > enough) return kNone;
    }
    throw InputError("cannot be cut");
  };
  const bool last = number + 1 == starts_.size();
  const uint64_t start = starts_[number].in_text, length = last ? kNone : starts_[number + 1].in_text - start;
  // A slice within one long record leaves it to the slice where it begins.
  const size_t begin = number == 0 ? 0 : cut_after(0, next_cut == next_fasta_record ? length : kNone);
  while (last && begin != kNone && !ended) read_to(filled + (1 << 20));
  const size_t end = last || begin == kNone ? filled : cut_after(length, kNone);
  if (version_of(path_) != version_) throw_changed(path_);
  if (begin == kNone) return {};
  if (end < begin) throw InputError("cannot be cut");
  const size_t unwanted = std::max(first_record_.value_or(0), start) - start;
  return std::string_view(buffer).substr(0, end).substr(std::clamp(unwanted, begin, end));
}

}  // namespace kindb
