// Finding a query's nearest rows among many close relatives, written once for the CPU and the GPU.
//
// The distance of two sketches here is the number of buckets in which they differ. A clade is a consensus, and columns
// that have a bit for each of its members. Adding up the columns of the few buckets in which a query differs from the
// consensus gives a lower bound on its distance from every member at once.
//
// The members of a leaf are rows. A row differs from the query wherever just one of them differs from the consensus.
// The members of a root are leaves. All of a leaf's rows differ from the query wherever none of them has its score.
#pragma once

#include "engine/search/criteria.h"

namespace kindb {

struct Clade {
  static constexpr uint32_t kMostMembers = 1024;
  static constexpr uint32_t kStripWords = 8;  // columns are padded to a multiple of this
  static constexpr int kColumnsAtOnce = 16;   // a list of columns is padded to a multiple of this
  static constexpr int kDigits = 15;          // binary, of a sum
  static_assert(2 * kMaxBuckets < 1 << kDigits);

  uint32_t first;  // member
  uint32_t count;
  uint32_t words;  // of 32 bits, in a column
  int radius;      // no row in it is further from its consensus
  size_t first_word;
};

// The leaves, and then the roots.
struct CladeView {
  const Clade* clades;
  const Score* consensuses;
  const uint32_t* columns;
  uint32_t leaves;
  uint32_t count;
  int buckets;
  uint32_t score_classes;  // in each bucket; a power of two

  // Column b has the members that hold the consensus's score in bucket b. After those come a column of zeros, for
  // padding, and the digits of the number of buckets in which each member does not.
  [[nodiscard]] KINDB_HD uint32_t zero_column() const { return buckets; }
  [[nodiscard]] KINDB_HD uint32_t distance_column() const { return buckets + 1; }
  [[nodiscard]] KINDB_HD uint32_t leaf_columns() const { return distance_column() + Clade::kDigits; }
  // A root tells scores apart only by their lowest bits.
  [[nodiscard]] KINDB_HD uint32_t class_of(uint32_t bucket, Score score) const {
    return bucket * score_classes + (score & (score_classes - 1));
  }
  // Only in a root: the leaves that have no score of this one's class in the bucket.
  [[nodiscard]] KINDB_HD uint32_t lacking_column(uint32_t bucket, Score score) const {
    return leaf_columns() + class_of(bucket, score);
  }
  [[nodiscard]] KINDB_HD uint32_t root_columns() const { return lacking_column(buckets, 0); }

  [[nodiscard]] KINDB_HD const Score* consensus(uint32_t clade) const { return consensuses + size_t{clade} * buckets; }
};

// A query, and the leaf that it searches first.
struct HomedQuery {
  uint32_t ordinal;
  uint32_t home;
};

// How far from a query a further hit can be.
struct Reach {
  int to_beat;     // the worst hit so far
  int to_tie;      // with it
  uint32_t worst;  // its ordinal, which a tie must be below

  // `bar` is the worst hit's Jaccard index. Until the top k are full it is 0, and `worst` is above every ordinal.
  KINDB_HD static Reach of(const Criteria& criteria, int buckets, int filled, Level bar, uint32_t worst) {
    return {bar < kFullLevel ? criteria.most_differing(buckets, filled, bar + 1) : -1,
            criteria.most_differing(buckets, filled, bar), worst};
  }

  [[nodiscard]] KINDB_HD bool covers(int distance, uint32_t ref) const {
    return distance <= (ref < worst ? to_tie : to_beat);
  }
};

// A Seeker holds one query, and has:
//   reach()                    a Reach
//   distance_from(consensus)   the query's distance from it; the next two add the columns of those differences
//   sum_leaf(clade)            each member's distance, plus twice its bits in the buckets' columns
//   sum_root(clade)            each member's distance, plus its bits in the buckets' and the lacking columns
//   compare(row, bound)        of a row that is at least `bound` away
// A member's sum, less the query's distance, is its bound. Sums have take(most), which removes a member with the least
// sum and returns it, or returns -1 if that sum is above `most`; and sum(), which is that member's.

// Has the seeker compare, nearest first, each row of a leaf that may be a hit.
template <class Seeker>
KINDB_HD void seek_in_leaf(const CladeView& view, uint32_t number, Seeker& seeker) {
  const Clade leaf = view.clades[number];
  const int distance = seeker.distance_from(view.consensus(number));
  if (distance - leaf.radius > seeker.reach().to_tie) return;
  auto sums = seeker.sum_leaf(leaf);
  for (int member = 0; (member = sums.take(seeker.reach().to_tie + distance)) >= 0;)
    seeker.compare(leaf.first + member, sums.sum() - distance);
}

// A query visits this many leaves as they are found, to shorten its reach. Its other visits may be put off.
constexpr int kLeavesVisitedAtOnce = 2;

// Searches the leaf `home`, which shortens the reach. Then calls visit(leaf, bound) with each other leaf that may hold
// a hit, nearest first within each root.
template <class Seeker, class Visit>
KINDB_HD void seek_from_home(const CladeView& view, uint32_t home, Seeker& seeker, const Visit& visit) {
  seek_in_leaf(view, home, seeker);
  for (uint32_t number = view.leaves; number < view.count; ++number) {
    const Clade root = view.clades[number];
    const int distance = seeker.distance_from(view.consensus(number));
    auto sums = seeker.sum_root(root);
    for (int member = 0; (member = sums.take(seeker.reach().to_tie + distance)) >= 0;) {
      if (root.first + member != home) visit(root.first + member, sums.sum() - distance);
    }
  }
}

}  // namespace kindb
