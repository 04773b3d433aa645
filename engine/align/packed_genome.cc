#include "engine/align/packed_genome.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "engine/align/simd.h"
#include "engine/core/error.h"
#include "engine/sketch/accumulator.h"

namespace kindb::align {
namespace {

constexpr size_t kLettersAtOnce = 64 << 10;

struct PackedHeader {
  uint64_t contigs;
  uint64_t planes;
  uint64_t fingerprint;
};

uint64_t reversed_bits(uint64_t bits) {
  bits = __builtin_bswap64(bits);
  bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  return (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
}

size_t words_for_both_strands(Position bases) { return 2 * words_for(bases) + BitPlane::kSpareWords; }

void add_reverse_strand(BitPlane& plane, Position bases, uint64_t complement) {
  const size_t words = words_for(bases);
  plane.words.resize(words_for_both_strands(bases));
  for (size_t at = 0; at < words; ++at) plane.words[2 * words - 1 - at] = reversed_bits(plane.words[at]) ^ complement;
}

}  // namespace

std::optional<PackedGenome> PackedGenome::from_bytes(std::span<const std::byte> bytes) {
  const auto take = [&]<class T>(std::span<T> out) {
    std::copy_n(bytes.data(), out.size_bytes(), std::as_writable_bytes(out).data());
    bytes = bytes.subspan(out.size_bytes());
  };
  PackedHeader header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  take(std::span(&header, 1));
  if (header.contigs > bytes.size() / sizeof(uint32_t) || header.planes < 2 || header.planes > 3) return std::nullopt;
  PackedGenome genome;
  genome.contig_ends_.resize(header.contigs);
  take(std::span(genome.contig_ends_));
  const size_t words = words_for(genome.size());
  if (!std::ranges::is_sorted(genome.contig_ends_) || bytes.size() != header.planes * words * sizeof(uint64_t))
    return std::nullopt;
  const std::array planes{&genome.high_, &genome.low_, &genome.unknown_};
  for (BitPlane* plane : std::span(planes).first(header.planes)) {
    plane->words.reserve(words_for_both_strands(genome.size()));
    plane->words.resize(words);
    take(std::span(plane->words));
  }
  genome.complete();
  if (genome.fingerprint_ != header.fingerprint) return std::nullopt;
  return genome;
}

std::vector<std::byte> PackedGenome::to_bytes() const {
  const PackedHeader header{contig_ends_.size(), has_unknown() ? 3U : 2U, fingerprint_};
  const size_t words = words_for(size());
  std::vector<std::byte> bytes;
  bytes.reserve(sizeof header + header.contigs * sizeof(uint32_t) + header.planes * words * sizeof(uint64_t));
  const auto put = [&](std::span<const std::byte> part) { bytes.insert(bytes.end(), part.begin(), part.end()); };
  put(std::as_bytes(std::span(&header, 1)));
  put(std::as_bytes(std::span(contig_ends_)));
  const std::array planes{&high_, &low_, &unknown_};
  for (const BitPlane* plane : std::span(planes).first(header.planes))
    put(std::as_bytes(std::span(plane->words).first(words)));
  return bytes;
}

PackedGenome::Stretch PackedGenome::contig_at(Position position) const {
  const bool reverse = position >= strand_size();
  const auto end = std::ranges::upper_bound(contig_ends_, reverse ? mirror(position, 1) : position);
  const Stretch forward{end == contig_ends_.begin() ? 0 : end[-1], *end};
  return reverse ? Stretch{mirror(forward.end), mirror(forward.begin)} : forward;
}

Sketch PackedGenome::sketch(const Recipe& recipe, const std::stop_token& stop) const {
  constexpr auto kPiece = static_cast<Position>(kLettersAtOnce);
  Accumulator accumulator(recipe, /*reads=*/false);
  std::string letters(std::min(size(), kPiece) + 64 + SequenceReader::kSlack, 0);
  Position begin = 0;
  for (const Position end : contig_ends_) {
    for (; begin < end; begin += kPiece) {
      throw_if_stopped(stop);
      const Position length = std::min(end - begin, kPiece + recipe.params.k - 1);
      unpack_letters(*this, begin, length, letters.data());
      accumulator.add(std::string_view(letters).substr(0, length));
    }
    begin = end;
  }
  Sketch sketch(recipe.params);
  sketch.stats = stats_;
  sketch.scores = accumulator.finish().scores;
  return sketch;
}

void PackedGenome::complete() {
  const size_t words = words_for(size());
  stats_ = {.bases = static_cast<uint64_t>(size()), .contigs = contig_ends_.size()};
  stats_.acgt = stats_.bases - count_set_bits(unknown_.words);
  fingerprint_ = XXH3_64bits(contig_ends_.data(), contig_ends_.size() * sizeof(uint32_t));
  for (size_t at = 0; at < unknown_.words.size(); ++at) {
    high_.words[at] &= ~unknown_.words[at];
    low_.words[at] &= ~unknown_.words[at];
  }
  stats_.gc = count_set_bits(low_.words);
  for (const BitPlane* plane : {&high_, &low_, &unknown_})
    fingerprint_ = XXH3_64bits_withSeed(plane->words.data(), plane->words.size() * sizeof(uint64_t), fingerprint_);
  if (has_unknown()) {
    // Runs of N in two genomes must not align with each other.
    std::mt19937_64 random(fingerprint_);
    for (size_t at = 0; at < words; ++at) {
      if (unknown_.words[at] == 0) continue;
      high_.words[at] |= random() & unknown_.words[at];
      low_.words[at] |= random() & unknown_.words[at];
    }
    add_reverse_strand(unknown_, size(), 0);
  }
  add_reverse_strand(high_, size(), ~uint64_t{0});
  add_reverse_strand(low_, size(), 0);
}

GenomePacker::GenomePacker(Position expected_bases)
    : letters_(std::make_unique_for_overwrite<char[]>(kLettersAtOnce + SequenceReader::kSlack)) {
  for (BitPlane* plane : {&genome_.high_, &genome_.low_, &genome_.unknown_})
    plane->words.reserve(words_for_both_strands(expected_bases));
}

bool GenomePacker::add_record(SequenceReader& reader, Position most_bases, Rest rest) {
  for (bool ended = false; !ended;) {
    const size_t count = reader.read({letters_.get() + waiting_, kLettersAtOnce - waiting_});
    waiting_ += count;
    size_ += static_cast<Position>(count);
    ended = waiting_ < kLettersAtOnce;
    if (size_ > std::min(most_bases, kMostBases)) {
      if (!ended && rest == Rest::kSkip) {
        while (reader.read({letters_.get(), kLettersAtOnce}) == kLettersAtOnce) {
        }
      }
      return false;
    }
    if (!ended) pack_waiting();
  }
  genome_.contig_ends_.push_back(size_);
  return true;
}

void GenomePacker::pack_waiting() {
  const size_t first = genome_.high_.words.size();
  const size_t words = words_for(static_cast<Position>(waiting_));
  if (words == 0) return;
  std::fill(letters_.get() + waiting_, letters_.get() + 64 * words, 'A');
  for (BitPlane* plane : {&genome_.high_, &genome_.low_, &genome_.unknown_}) plane->words.resize(first + words);
  pack_letters({letters_.get(), 64 * words}, &genome_.high_.words[first], &genome_.low_.words[first],
               &genome_.unknown_.words[first]);
  waiting_ = 0;
}

PackedGenome GenomePacker::finish() && {
  pack_waiting();
  if (count_set_bits(genome_.unknown_.words) == 0) genome_.unknown_ = {};
  genome_.complete();
  return std::move(genome_);
}

}  // namespace kindb::align
