#include "engine/sketch/sketcher.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "engine/simd/bases.h"

namespace kindb {
namespace {

class CpuSketcher final : public Sketcher {
 public:
  explicit CpuSketcher(const SketchParams& params) : params_(params), smallest_(params.buckets, kNoHash) {}

  [[nodiscard]] size_t piece_size() const override { return 64 << 10; }

  // Nearly every hash is too large to win any bucket, so only the rest leave the SIMD loop.
  void add(std::string_view letters) override {
    const SketchParams params = params_;
    std::array<uint64_t, simd::kMaxWindows + simd::kHashSlack> hashes;
    uint64_t ceiling = kNoHash;
    for (size_t first = 0; first + params.k <= letters.size(); first += simd::kMaxWindows) {
      if (first % (4 * simd::kMaxWindows) == 0) ceiling = simd::hash_ceiling(smallest_);
      const std::string_view stretch = letters.substr(first, simd::kMaxWindows + params.k - 1);
      for (const uint64_t hash :
           std::span(hashes.data(), simd::find_small_hashes(stretch, params, ceiling, hashes.data()))) {
        uint64_t& smallest = smallest_[bucket_of(hash, params)];
        smallest = std::min(smallest, ordered_hash(hash, params));
      }
    }
  }

  std::vector<Score> take() override {
    std::vector<Score> scores(params_.buckets);
    std::ranges::transform(smallest_, scores.begin(), [&](uint64_t& smallest) {
      return score_of_smallest(std::exchange(smallest, kNoHash), params_);
    });
    return scores;
  }

 private:
  SketchParams params_;
  std::vector<uint64_t> smallest_;
};

// Text in memory, given a title if it has none.
class TextStream final : public ByteStream {
 public:
  TextStream(std::string_view text, const Poll& poll) : text_(text), poll_(poll) {
    const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (first != std::string_view::npos && text[first] != '>' && text[first] != '@') title_ = "> ";
  }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    if (!title_.empty()) {
      filled = std::exchange(title_, {}).copy(out.data(), out.size());
      out[filled - 1] = '\n';
    }
    const size_t count = text_.copy(out.data() + filled, out.size() - filled);
    text_.remove_prefix(count);
    if (poll_ && !text_.empty()) poll_();
    return filled + count;
  }

 private:
  std::string_view title_;
  std::string_view text_;
  const Poll& poll_;
};

}  // namespace

std::unique_ptr<Sketcher> make_cpu_sketcher(const SketchParams& params) {
  return std::make_unique<CpuSketcher>(params);
}

Sketch sketch_records(SequenceReader& reader, const SketchParams& params, Sketcher& sketcher) {
  Sketch sketch(params);
  const size_t capacity = sketcher.piece_size();
  const auto piece = std::make_unique_for_overwrite<char[]>(capacity + SequenceReader::kSlack);
  size_t filled = 0, repeated = 0;
  // Each piece begins with the last k - 1 letters of the one before, so that no k-mer is lost between them.
  const auto flush = [&] {
    const std::string_view letters(piece.get(), filled);
    const simd::Composition composition = simd::count_bases(letters.substr(repeated));
    sketch.stats.acgt += composition.acgt;
    sketch.stats.gc += composition.gc;
    sketcher.add(letters);
    repeated = std::min<size_t>(filled, params.k - 1);
    std::memmove(piece.get(), piece.get() + filled - repeated, repeated);
    filled = repeated;
  };
  while (reader.next_record()) {
    ++sketch.stats.contigs;
    for (bool more = true; more;) {
      const size_t count = reader.read({piece.get() + filled, capacity - filled});
      sketch.stats.bases += count;
      filled += count;
      more = filled == capacity;
      if (!more) piece[filled++] = 'N';  // no k-mer spans two records
      if (filled == capacity) flush();
    }
  }
  flush();
  sketch.scores = sketcher.take();
  return sketch;
}

Sketch sketch_text(std::string_view text, const SketchParams& params, const Poll& poll) {
  SequenceReader reader(std::make_unique<TextStream>(text, poll), "sequence");
  CpuSketcher sketcher(params);
  return sketch_records(reader, params, sketcher);
}

void add_kmers_scalar(std::string_view letters, const SketchParams& params, std::span<Score> scores) {
  KmerWindow window(params.k);
  for (const char letter : letters) {
    if (!window.push(letter)) continue;
    const uint64_t hash = hash_kmer(window.canonical(), params);
    Score& score = scores[bucket_of(hash, params)];
    score = std::max(score, score_of(hash, params));
  }
}

}  // namespace kindb
