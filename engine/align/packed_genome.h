// A genome's bases in the form that alignment reads.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/align/bit_plane.h"
#include "engine/io/sequence_reader.h"
#include "engine/sketch/blacklist.h"
#include "engine/sketch/sketch.h"

namespace kindb::align {

// Longer sequences are not aligned.
constexpr Position kMostBases = 4'000'000'000;

// The contigs end to end, and then their reverse complement. To go left from a position is thus to go right from its
// mirror image. Immutable, so threads may share it.
class PackedGenome {
 public:
  // Returns nothing unless `bytes` came from to_bytes() undamaged.
  static std::optional<PackedGenome> from_bytes(std::span<const std::byte> bytes);
  // One strand, at two bits a base, or three if any base is unknown. docs/format.md gives the layout.
  [[nodiscard]] std::vector<std::byte> to_bytes() const;

  // A is 00, C 01, T 10 and G 11. Any other letter is marked unknown, and packed as a random base.
  [[nodiscard]] const BitPlane& high() const { return high_; }
  [[nodiscard]] const BitPlane& low() const { return low_; }
  [[nodiscard]] uint64_t unknown_at(Position position) const { return has_unknown() ? unknown_.at(position) : 0; }
  [[nodiscard]] uint64_t unknown_word_at(Position position) const {
    return has_unknown() ? unknown_.word_at(position) : 0;
  }
  [[nodiscard]] bool has_unknown() const { return !unknown_.words.empty(); }

  [[nodiscard]] Position size() const { return contig_ends_.empty() ? 0 : contig_ends_.back(); }
  [[nodiscard]] const SequenceStats& stats() const { return stats_; }
  // A hash of the contents.
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }

  // Where the reverse strand's words begin.
  [[nodiscard]] Position strand_size() const { return static_cast<Position>(64 * words_for(size())); }
  // Where the `length` bases at `position` begin on the other strand.
  [[nodiscard]] Position mirror(Position position, Position length = 0) const {
    return 2 * strand_size() - position - length;
  }

  struct Stretch {
    Position begin;
    Position end;
  };
  // The contig that holds the base at `position`, on its strand.
  [[nodiscard]] Stretch contig_at(Position position) const;

  // What sketching its file would give. Throws Cancelled after a request to stop.
  [[nodiscard]] Sketch sketch(const Recipe& recipe, const std::stop_token& stop) const;

 private:
  friend class GenomePacker;

  // Given the forward strand and the contigs, fills in the rest.
  void complete();

  BitPlane high_;
  BitPlane low_;
  BitPlane unknown_;  // empty if every base is known
  std::vector<uint32_t> contig_ends_;
  SequenceStats stats_;
  uint64_t fingerprint_ = 0;
};

// Packs records as they are read.
class GenomePacker {
 public:
  // `expected_bases` only saves reallocation.
  explicit GenomePacker(Position expected_bases = 0);

  enum class Rest : uint8_t { kLeave, kSkip };
  // Adds the reader's current record as a contig. Returns false if the genome would then have more than `most_bases`;
  // the packer is then of no further use, and the rest of the record is left or skipped. Throws what the reader does.
  [[nodiscard]] bool add_record(SequenceReader& reader, Position most_bases, Rest rest = Rest::kLeave);

  [[nodiscard]] PackedGenome finish() &&;

 private:
  void pack_waiting();

  PackedGenome genome_;
  Position size_ = 0;
  std::unique_ptr<char[]> letters_;
  size_t waiting_ = 0;
};

}  // namespace kindb::align
