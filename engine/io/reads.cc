#include "engine/io/reads.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/core/portable.h"

namespace kindb {

// Keeps what passes through it until it is taken.
class ReadsFile::Recorder final : public ByteStream {
 public:
  explicit Recorder(std::unique_ptr<ByteStream> bytes) : bytes_(std::move(bytes)) {}

  size_t read(std::span<char> out) override {
    const size_t count = bytes_->read(out);
    kept_.append(out.data(), count);
    return count;
  }

  void forget() { kept_.clear(); }

  // By offsets in the stream. What lies before `end` is forgotten.
  void take(uint64_t begin, uint64_t end, std::string& taken) {
    taken.assign(kept_, end - forgotten_);
    kept_.resize(end - forgotten_);
    kept_.erase(0, begin - std::exchange(forgotten_, end));
    kept_.swap(taken);
  }

 private:
  std::unique_ptr<ByteStream> bytes_;
  std::string kept_;
  uint64_t forgotten_ = 0;
};

ReadsFile::ReadsFile(std::unique_ptr<ByteStream> bytes, const std::string& path, Alphabet alphabet, bool keep_text,
                     size_t memory)
    : reader_(keep_text ? std::unique_ptr<ByteStream>(recorder_ = new Recorder(std::move(bytes))) : std::move(bytes),
              path, alphabet),
      memory_(memory) {}

void ReadsFile::refuse_record(uint64_t letters) {
  std::string ignored(1 << 20, 0);
  while (const size_t count = reader_.read(std::span(ignored).first(ignored.size() - SequenceReader::kSlack))) {
    letters += count;
    if (recorder_ != nullptr) recorder_->forget();
  }
  reader_.fail_record(
      fmt::format("this record of {} letters needs {} MiB of memory, but the `memory` setting allows {} MiB; raise it",
                  letters, divide_up(letters * bytes_for_letter(recorder_ != nullptr), 1 << 20), memory_ >> 20));
}

void ReadsFile::read(Reads& reads, const std::function<bool(const Reads&)>& enough) {
  constexpr size_t kLeastRoom = 4096, kSlack = SequenceReader::kSlack;
  reads.clear();
  const uint64_t start = reader_.next_offset();
  reads.fastq_ = reader_.is_fastq();
  std::string& letters = reads.letters_;
  const size_t longest = longest_record(memory_, recorder_ != nullptr);
  for (size_t filled = 0; !enough(reads) && reader_.next_record();) {
    const std::string_view title = reader_.title();
    reads.names_.append(title.begin(),
                        std::ranges::find_if(title, [](char letter) { return letter == ' ' || letter == '\t'; }));
    for (size_t room = 0, count = 0; count == room; filled += count) {
      if (letters.size() < filled + kLeastRoom + kSlack) letters.resize(filled + 16 * kLeastRoom);
      room = letters.size() - filled - kSlack;
      count = reader_.read({&letters[filled], room});
      if (const size_t length = filled + count - reads.ends_.back().letters; length > longest) refuse_record(length);
    }
    letters[filled++] = '*';
    reads.ends_.push_back({filled, reads.names_.size(), reader_.next_offset() - start});
  }
  if (recorder_ != nullptr) recorder_->take(start, start + reads.ends_.back().text, reads.text_);
}

void ReadsFile::skip(uint64_t records) {
  for (Reads passed; records != 0; records -= passed.size()) {
    read(passed, [&](const Reads& some) { return some.size() == records || some.bytes() > 1 << 20; });
    if (passed.size() == 0) return;
  }
}

void ReadsFile::parse(Reads& reads, std::string_view text, Alphabet alphabet, bool keep_text) {
  ReadsFile file(std::make_unique<PrefixedStream>(text), "", alphabet, /*keep_text=*/false, SIZE_MAX);
  file.read(reads, [](const Reads&) { return false; });
  if (keep_text) reads.text_ = text;
}

}  // namespace kindb
