#include "engine/io/sequence_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/core/error.h"
#include "engine/simd/bases.h"

namespace kindb {
namespace {

constexpr size_t kBufferBytes = 128 << 10;
constexpr std::string_view kBlanks = " \t";

bool is_line_end(int byte) { return byte == '\n' || byte == '\r'; }
bool is_blank(int byte) { return byte == ' ' || byte == '\t'; }
bool is_letter(int byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

// Amino acids that are no IUPAC nucleotide code. They make up a third of a typical protein.
bool is_protein_letter(int byte) {
  return std::string_view("efijlopqz").find(static_cast<char>(byte | 0x20)) != std::string_view::npos;
}

std::string spell(int byte) {
  return byte > ' ' && byte <= '~' ? fmt::format("'{:c}'", byte) : fmt::format("byte 0x{:02x}", byte);
}

}  // namespace

SequenceReader::SequenceReader(std::unique_ptr<ByteStream> bytes, std::string path, Alphabet alphabet)
    : bytes_(std::move(bytes)),
      path_(std::move(path)),
      alphabet_(alphabet),
      buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes + kSlack)) {
  static_assert(kSlack >= simd::kMaxVectorBytes);
}

SequenceReader SequenceReader::of_text(std::string_view text, Alphabet alphabet) {
  const char first = first_mark(text);
  const bool bare = first != '>' && first != '@' && first != ';' && first != 0;
  return {std::make_unique<PrefixedStream>(bare ? ">\n" : "", std::make_unique<PrefixedStream>(text)), "sequence",
          alphabet};
}

bool SequenceReader::refill() {
  const size_t count = bytes_->read({buffer_.get(), kBufferBytes});
  std::memset(buffer_.get() + count, 0, kSlack);
  bytes_taken_ += count;
  at_ = buffer_.get();
  end_ = at_ + count;
  return count != 0;
}

void SequenceReader::skip_line_end() {
  if (peek() == '\r') ++at_;
  if (peek() == '\n') ++at_;
  ++line_;
  at_line_start_ = true;
}

// Joining files leaves marks in the middle too.
bool SequenceReader::skip_byte_order_mark() {
  if (peek() != 0xEF) return false;
  for (const int expected : {0xEF, 0xBB, 0xBF}) {
    if (peek() != expected) fail("unexpected byte 0xef", line_);
    ++at_;
  }
  return true;
}

template <class Consume>
void SequenceReader::consume_line(Consume consume) {
  while (peek() != kEnd && !is_line_end(peek())) {
    const size_t length = simd::line_length({at_, end_});
    consume(std::string_view(at_, length));
    at_ += length;
  }
  skip_line_end();
}

void SequenceReader::read_title(std::string& title) {
  ++at_;
  title.clear();
  consume_line([&](std::string_view piece) {
    title += piece;
    if (title.size() > kLongestTitle) fail("title line is longer than 1 MiB", line_);
  });
  title.erase(title.find_last_not_of(kBlanks) + 1);
}

// A comment is held to a title's length, so that a longer line is known to be sequence.
void SequenceReader::skip_comment() { read_title(repeated_title_); }

int SequenceReader::skip_to_record() {
  for (int byte = peek();; byte = peek()) {
    if (is_blank(byte)) {
      ++at_;
    } else if (is_line_end(byte)) {
      skip_line_end();
    } else if (byte == ';' && format_ != Format::kFastq) {
      skip_comment();
    } else if (!skip_byte_order_mark()) {
      return byte;
    }
  }
}

bool SequenceReader::next_record() {
  const int byte = skip_to_record();
  if (byte == kEnd) return false;
  if (format_ == Format::kUnknown) {
    if (byte != '>' && byte != '@') fail_at_start(byte);
    format_ = byte == '>' ? Format::kFasta : Format::kFastq;
  } else if (format_ == Format::kFastq && byte != '@') {
    fail(fmt::format("expected '@' to begin a FASTQ record, found {}", spell(byte)), line_);
  }
  title_line_ = line_;
  read_title(title_);
  letters_ = protein_letters_ = 0;
  return in_record_ = true;
}

size_t SequenceReader::read(std::span<char> out) {
  size_t filled = 0;
  while (in_record_ && filled < out.size()) {
    if (peek() == kEnd) {
      if (format_ == Format::kFastq) fail("file ends before this record's '+' line: it is truncated", title_line_);
      end_record();
      break;
    }
    const size_t room = std::min<size_t>(end_ - at_, out.size() - filled);
    const simd::Copied copied = simd::copy_bases({at_, room}, out.data() + filled);
    at_ += copied.consumed;
    line_ += copied.lines;
    filled += copied.written;
    letters_ += copied.written;
    if (copied.consumed != 0) at_line_start_ = at_[-1] == '\n';
    if (copied.consumed < room && take_unusual(peek())) {
      out[filled++] = *at_++;
      ++letters_;
      at_line_start_ = false;
    }
  }
  return filled;
}

bool SequenceReader::take_unusual(int byte) {
  if (is_letter(byte)) {
    protein_letters_ += is_protein_letter(byte) ? 1 : 0;
    return true;
  }
  if (byte == '-' || byte == '.' || byte == '*' || byte == '?') return true;
  const bool fasta = format_ == Format::kFasta;
  if (is_line_end(byte)) {
    skip_line_end();
  } else if (at_line_start_ && fasta && byte == ';') {
    skip_comment();
  } else if (is_blank(byte)) {
    ++at_;
  } else if (at_line_start_ && byte == (fasta ? '>' : '+')) {
    end_record();
  } else if (fasta && byte == '>') {
    fail("'>' in the middle of a sequence line; were files joined without a newline between them?", line_);
  } else if (!at_line_start_ || !skip_byte_order_mark()) {
    fail(fmt::format("unexpected {} in a sequence", spell(byte)), line_);
  }
  return false;
}

void SequenceReader::end_record() {
  in_record_ = false;
  saw_protein_letters_ = saw_protein_letters_ || protein_letters_ != 0;
  if (alphabet_ == Alphabet::kDna && protein_letters_ >= 3 && protein_letters_ * 10 > letters_)
    fail("this record is protein, where DNA or RNA is expected", title_line_);
  // Silk and the like can lack those amino acids too, so only a file that opens with such a record is refused.
  if (alphabet_ == Alphabet::kProtein && !saw_protein_letters_ && letters_ >= 50)
    fail("this record is DNA or RNA, where protein is expected", title_line_);
  if (format_ == Format::kFastq) skip_qualities();
}

// Qualities may wrap, and a line of them may begin with '@' or '+', so only their count tells where they end.
void SequenceReader::skip_qualities() {
  read_title(repeated_title_);
  if (!repeated_title_.empty() && repeated_title_ != title_) {
    fail("the title after '+' differs from the one after '@'", line_ - 1);
  }
  const uint64_t first_line = line_;
  uint64_t qualities = 0;
  while (qualities < letters_ && peek() != kEnd) {
    const bool may_be_title = peek() == '@' && qualities != 0;
    uint64_t length = 0, trimmed = 0;
    consume_line([&](std::string_view piece) {
      const size_t last = piece.find_last_not_of(kBlanks);
      if (last != std::string_view::npos) trimmed = length + last + 1;
      length += piece.size();
    });
    if (may_be_title && qualities + trimmed > letters_) break;
    qualities += trimmed;
  }
  if (qualities != letters_) fail(fmt::format("{} quality values for {} bases", qualities, letters_), first_line);
}

void SequenceReader::fail_at_start(int byte) {
  if (byte == '<') fail("this is an HTML or XML page, not FASTA or FASTQ; did a download fail?", line_);
  if (byte == 0xFF || byte == 0xFE) fail("this looks like UTF-16 text; save it as plain text (UTF-8)", line_);
  fail(fmt::format("not FASTA or FASTQ: expected a title line beginning with '>' or '@', found {}", spell(byte)),
       line_);
}

void SequenceReader::fail(std::string_view cause, uint64_t line) const {
  // Damaged gzip data inflates to nonsense before its checksum is reached. Look ahead to name the real cause.
  for (int ahead = 0; ahead < 128 && bytes_->read({buffer_.get(), kBufferBytes}) != 0;) ++ahead;
  throw InputError(fmt::format("{}:{}: {}", path_, line, cause));
}

}  // namespace kindb
