// Extending a seed into an alignment. Included once for each Highway target, whose instructions it is compiled with.
#if defined(KINDB_EXTENDER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINDB_EXTENDER_INL_H
#undef KINDB_EXTENDER_INL_H
#else
#define KINDB_EXTENDER_INL_H
#endif

#include "engine/align/seeds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kindb::align::HWY_NAMESPACE {

// The scores are nucmer's, so that alignments end about where its do: where identity falls below 70%.
constexpr int kMatch = 3;
constexpr int kMismatch = -7;
constexpr int kGapBase = -7;
constexpr int kDrop = 120;            // below the best score, at which a block ends
constexpr int kFewMismatches = 20;    // in two windows, with which the score is surely rising
constexpr int kBridgeScore = 60;      // that an alignment needs before an indel is looked for
constexpr size_t kIndelLengths = 40;  // from 0; a longer indel ends the alignment
constexpr int kAnchor = 11;           // matches in a row that confirm a diagonal
constexpr int kBackUp = 12;           // how far a block may have run past its true end

// A stretch of an alignment without indels. `a` is in the walked genome, and `b` in the other.
struct Block {
  Position a;
  Position b;
  Position length;
  Position gap;  // the length of the indel that led to it
};

class Extender {
 public:
  Extender(const PackedGenome& a, const PackedGenome& b) : a_(a), b_(b) {}

  // A bit for each base of the windows at `a` and `b` that differs.
  [[nodiscard]] HWY_INLINE uint64_t differences(Position a, Position b) const {
    return ((a_.high().at(a) ^ b_.high().at(b)) | (a_.low().at(a) ^ b_.low().at(b))) & first_bases(kWindow);
  }

  // Appends the blocks of the alignment through `a` and `b`, from left to right, and returns its score. It stays within
  // both contigs and within `a_range`, and has at most `most` blocks on each side.
  HWY_NOINLINE int64_t align_through(Position a, Position b, PackedGenome::Stretch a_range, size_t most,
                                     std::vector<Block>& blocks) {
    const PackedGenome::Stretch a_contig = a_.contig_at(a);
    const PackedGenome::Stretch b_contig = b_.contig_at(b);
    right_.clear();
    int64_t score = extend(a, b, std::min(a_contig.end, a_range.end), b_contig.end, 0, most, right_);
    const auto first = std::ssize(blocks);
    score = extend(a_.mirror(a), b_.mirror(b), a_.mirror(std::max(a_contig.begin, a_range.begin)),
                   b_.mirror(b_contig.begin), score, most, blocks);
    std::reverse(blocks.begin() + first, blocks.end());
    Position gap = 0;
    for (Block& block : std::span(blocks).subspan(first)) {
      block.a = a_.mirror(block.a, block.length);
      block.b = b_.mirror(block.b, block.length);
      std::swap(gap, block.gap);
    }
    blocks.back().length += right_[0].length;
    blocks.insert(blocks.end(), right_.begin() + 1, right_.end());
    return score;
  }

 private:
  // A genome's next 64 bases, in every lane.
  struct Ahead {
    hn::Vec<Lanes> high;
    hn::Vec<Lanes> low;
    hn::Vec<Lanes> valid;  // before the contig's end
  };

  // Extends rightwards from `a` and `b`, at most to the ends, and appends from 1 to `most` blocks. Returns `score`
  // plus theirs.
  int64_t extend(Position a, Position b, Position a_end, Position b_end, int64_t score, size_t most,
                 std::vector<Block>& blocks) const {
    Block block{a, b, 0, 0};
    for (size_t count = 1;; ++count) {
      score += lengthen(block, std::min(a_end - block.a, b_end - block.b));
      // The length of a scaffold's gap is a guess, and no indel.
      if (score < kBridgeScore || count == most || near_unknown(a_, block.a + block.length) ||
          near_unknown(b_, block.b + block.length))
        break;
      Block next = find_anchor(block, a_end, b_end);
      if (next.length == 0) break;
      score += place_indel(block, next);
      blocks.push_back(std::exchange(block, next));
    }
    // Except at a contig's end, a mismatch among the last bases is more often an overshoot than a substitution.
    const bool ends_contig = block.length == std::min(a_end - block.a, b_end - block.b);
    const Position tail = ends_contig ? 0 : std::min<Position>(kBackUp, block.length);
    const Position kept = block.length - tail;
    if (const uint64_t differing = differences(block.a + kept, block.b + kept) & first_bases(tail); differing != 0)
      block.length = kept + std::countr_zero(differing);
    blocks.push_back(block);
    return score;
  }

  static bool near_unknown(const PackedGenome& genome, Position position) {
    return genome.has_unknown() && ((genome.unknown_at(std::max<Position>(position - kWindow / 2, 0)) |
                                     genome.unknown_at(position + kWindow / 2)) &
                                    first_bases(kWindow)) != 0;
  }

  // Lengthens the block, up to `limit`, to its best score before a drop. Returns the score that it gains.
  HWY_INLINE int64_t lengthen(Block& block, Position limit) const {
    int64_t best = 0;
    Position best_length = block.length;
    int64_t base = -kMatch * block.length;  // a length's score, less what its bases would give if all matched
    const auto reach = [&](Position length) HWY_ATTR {
      const int64_t score = base + kMatch * length;
      best_length = score > best ? length : best_length;
      best = std::max(best, score);
      return best - score <= kDrop;
    };
    Position at = block.length;
    for (uint64_t here = differences(block.a + at, block.b + at);; at += kWindow) {
      uint64_t ahead = differences(block.a + at + kWindow, block.b + at + kWindow);
      while (at + 2 * kWindow <= limit && std::popcount(here) + std::popcount(ahead) <= kFewMismatches) {
        base += (kMismatch - kMatch) * std::popcount(here);
        at += kWindow;
        here = std::exchange(ahead, differences(block.a + at + kWindow, block.b + at + kWindow));
      }
      for (here &= first_bases(limit - at); here != 0 && reach(at + std::countr_zero(here)); here &= here - 1)
        base += kMismatch - kMatch;
      if (here != 0) break;
      if (at + kWindow >= limit) {
        reach(limit);
        break;
      }
      here = ahead;
    }
    block.length = best_length;
    return best;
  }

  // The block up to the end of the nearest anchor past `block`, on its diagonal or a close one. Empty if
  // there is none within 64 bases.
  [[nodiscard]] HWY_INLINE Block find_anchor(const Block& block, Position a_end, Position b_end) const {
    const Position a = block.a + block.length;
    const Position b = block.b + block.length;
    const Lanes d;
    const Ahead from_a{hn::Set(d, a_.high().word_at(a)), hn::Set(d, a_.low().word_at(a)),
                       hn::Set(d, bases_before(a_end - a))};
    const Ahead from_b{hn::Set(d, b_.high().word_at(b)), hn::Set(d, b_.low().word_at(b)),
                       hn::Set(d, bases_before(b_end - b))};
    // A lane tries one length of indel. It marks where anchors begin, counted in the genome that has the extra bases.
    const auto anchors = [&](const Ahead& longer, const Ahead& shorter, hn::Vec<Lanes> gaps) HWY_ATTR {
      auto run = hn::AndNot((longer.high ^ (shorter.high << gaps)) | (longer.low ^ (shorter.low << gaps)),
                            longer.valid & (shorter.valid << gaps));
      run = run & hn::ShiftRight<1>(run);
      run = run & hn::ShiftRight<2>(run);
      run = run & hn::ShiftRight<4>(run);
      return run & hn::ShiftRight<kAnchor - 8>(run);
    };
    HWY_ALIGN uint64_t in_a[kIndelLengths];
    HWY_ALIGN uint64_t in_b[kIndelLengths];
    uint64_t starts = 0;
    for (size_t tried = 0; tried < kIndelLengths && (starts & first_bases(static_cast<Position>(tried) + 1)) == 0;) {
      // The same lengths are tried together whatever the vectors' size.
      for (const size_t end = tried + kMostLanes; tried < end; tried += hn::Lanes(d)) {
        hn::Store(anchors(from_a, from_b, hn::Iota(d, tried)), d, in_a + tried);
        hn::Store(anchors(from_b, from_a, hn::Iota(d, tried)), d, in_b + tried);
      }
      for (size_t gap = tried - kMostLanes; gap < tried; ++gap) starts |= in_a[gap] | in_b[gap];
    }
    if (starts == 0) return {};
    const int nearest = std::countr_zero(starts);
    Position gap = 0;
    while (((in_a[gap] | in_b[gap]) >> nearest & 1) == 0) ++gap;
    const bool extra_in_b = (in_b[gap] >> nearest & 1) != 0;
    return {extra_in_b ? a : a + gap, extra_in_b ? b + gap : b, nearest - gap + kAnchor, gap};
  }

  // Slides the indel between two blocks to where it leaves the fewest mismatches. Returns the score that they gain.
  HWY_INLINE int64_t place_indel(Block& block, Block& next) const {
    const Position before_anchor = next.length - kAnchor;
    const Position back = std::min({Position{kBackUp}, block.length, kWindow - before_anchor});
    const uint64_t on_old = differences(block.a + block.length - back, block.b + block.length - back);
    const uint64_t on_new = differences(next.a - back, next.b - back) & first_bases(back + before_anchor);
    int mismatches = std::popcount(on_new) - std::popcount(on_old & first_bases(back));
    int fewest = mismatches;
    Position move = -back;
    for (uint64_t unlike = (on_old ^ on_new) & first_bases(back + before_anchor); unlike != 0; unlike &= unlike - 1) {
      const int at = std::countr_zero(unlike);
      mismatches += 2 * static_cast<int>(on_old >> at & 1) - 1;
      move = mismatches < fewest ? at + 1 - back : move;
      fewest = std::min(fewest, mismatches);
    }
    const int64_t gain = kMatch * next.length + (kMismatch - kMatch) * fewest + kGapBase * next.gap;
    block.length += move;
    next = {next.a + move, next.b + move, next.length - move, next.gap};
    return gain;
  }

  const PackedGenome& a_;
  const PackedGenome& b_;
  std::vector<Block> right_;
};

}  // namespace kindb::align::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
