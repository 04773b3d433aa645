#include "engine/sketch/blacklist.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "engine/core/error.h"
#include "engine/io/line_reader.h"
#include "engine/io/sequence_reader.h"

namespace kindb {

Blacklist::Blacklist(std::vector<uint64_t> kmers, const SketchParams& params) : kmers_(std::move(kmers)) {
  constexpr uint64_t kSeed = 0x435544444C424C31, kVersion = 1;
  std::ranges::sort(kmers_);
  kmers_.erase(std::ranges::unique(kmers_).begin(), kmers_.end());
  std::vector<uint64_t> words{kVersion, static_cast<uint64_t>(params.k), kmers_.size()};
  words.insert(words.end(), kmers_.begin(), kmers_.end());
  identity_ = std::max<uint64_t>(XXH64(words.data(), words.size() * sizeof(uint64_t), kSeed), 1);
  for (const uint64_t kmer : kmers_) hashes_.push_back(hash_kmer(kmer, params));
  std::ranges::sort(hashes_);
}

std::shared_ptr<const Blacklist> Blacklist::read(std::unique_ptr<ByteStream> bytes, const std::string& path,
                                                 const SketchParams& params) {
  std::vector<uint64_t> kmers;
  const auto add = [&](KmerWindow& window, std::string_view letters) {
    for (const char letter : letters) {
      if (window.push(letter)) kmers.push_back(window.canonical());
    }
    if (kmers.size() > kMostKmers)
      throw InputError(fmt::format("{}: a blacklist may hold at most {} k-mers", path, kMostKmers));
  };
  auto stream = PrefixedStream::peek(std::move(bytes));
  if (const char first = first_mark(stream->head()); first == '>' || first == ';') {
    std::array<char, 4096 + SequenceReader::kSlack> piece{};
    for (SequenceReader reader(std::move(stream), path); reader.next_record();) {
      KmerWindow window(params.k);
      while (const size_t count = reader.read(std::span(piece).first(4096))) add(window, {piece.data(), count});
    }
  } else {
    for (LineReader lines(std::move(stream), path); const auto line = lines.next();) {
      if (std::ssize(*line) != params.k || !std::ranges::all_of(*line, is_base)) {
        lines.fail(fmt::format("a blacklist is FASTA, or has one k-mer of {} bases a line", params.k));
      }
      KmerWindow window(params.k);
      add(window, *line);
    }
  }
  if (kmers.empty()) throw InputError(fmt::format("{}: the blacklist has no k-mer of {} bases", path, params.k));
  return std::make_shared<Blacklist>(std::move(kmers), params);
}

}  // namespace kindb
