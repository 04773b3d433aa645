#include "engine/search/clades.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/search/families.h"
#include "engine/search/simd.h"
#include "engine/simd/compare.h"

namespace kindb {
namespace {

struct Relative {
  const Score* scores;
  uint32_t place;     // among the references
  uint16_t distance;  // from its group's consensus
  uint16_t branch;    // of its group
};

// More classes rule out more leaves, but a small family would not repay the larger root.
constexpr uint32_t kFewestScoreClasses = 32, kMostScoreClasses = 128;
uint32_t score_classes_for(size_t rows) {
  return std::clamp<size_t>(std::bit_floor(rows / 512), kFewestScoreClasses, kMostScoreClasses);
}

// Ties go to the smaller ordinal, so of many identical rows only the first few can be in a top k. Bacteria of one
// outbreak have few distinct sketches. `originals` receives the place of each row's first copy.
std::vector<Relative> without_surplus_copies(Runtime& runtime, const SearchRequest& request,
                                             std::span<const uint32_t> refs, std::vector<uint32_t>& originals,
                                             const std::stop_token& stop) {
  const size_t bytes = request.buckets() * sizeof(Score);
  std::vector<Relative> rows(refs.size());
  std::vector<uint64_t> hashes(refs.size());
  for_each_item(runtime, refs.size(), stop, [&](size_t i) {
    rows[i] = {request.refs->row(refs[i]), static_cast<uint32_t>(i), 0, 0};
    if (request.top_k != 0) hashes[i] = XXH3_64bits(rows[i].scores, bytes);
  });
  originals = first_with_same_key(hashes);
  if (request.top_k == 0) return rows;
  for_each_item(runtime, refs.size(), stop, [&](size_t i) {
    if (originals[i] != i && std::memcmp(rows[i].scores, rows[originals[i]].scores, bytes) != 0) originals[i] = i;
  });
  size_t most_excluded = 0;
  for (const Range excluded : request.excluded) most_excluded = std::max<size_t>(most_excluded, excluded.size());
  std::vector<uint32_t> copies(refs.size());
  size_t kept = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (copies[originals[i]]++ < request.top_k + most_excluded) rows[kept++] = rows[i];
  }
  rows.resize(kept);
  return rows;
}

// Some rows that are too many for a leaf. A few pivots stand for the branches of their tree, and each row goes with the
// pivot whose differences from the consensus it shares.
//
// A root rules out a leaf by what all its rows have in common, so one stray row spoils it. The pivots begin as rows,
// whose own differences attract strays by chance. Each is therefore replaced by the consensus of its followers, which
// is their common ancestor.
class Fork {
 public:
  Fork(std::span<Relative> rows, int buckets)
      : rows_(rows),
        buckets_(buckets),
        consensus_(buckets),
        pivots_(std::min<size_t>(kMostPivots, rows.size() / kRowsPerPivot)),
        pivot_bits_(pivots_ * buckets / 64) {
    find_consensus(rows.size(), [&](size_t i) { return rows[i].scores; }, consensus_);
    for (size_t pivot = 0; pivot < pivots_; ++pivot) set_pivot(pivot, rows[pivot * rows.size() / pivots_].scores);
    move_pivots_to_ancestors();
    move_pivots_to_ancestors();
  }

  // A row stays on branch 0 unless it shares more of a pivot's differences than chance would, and half of an
  // ancestor's.
  void choose_branch(Relative& row) const {
    std::array<uint64_t, kMaxBuckets / 64> bits;
    std::array<int, kMostPivots> shared;
    row.distance = simd::mark_differences(row.scores, consensus_.data(), buckets_, bits.data());
    simd::count_shared_bits(std::span(bits).first(buckets_ / 64), pivot_bits_, shared.data());
    const int least_share = std::max<int>(row.distance, are_ancestors_ ? buckets_ / 2 : 0);  // out of `buckets_`
    row.branch = 0;
    int best = are_ancestors_ ? 0 : row.distance * (buckets_ - row.distance) / 8;
    for (size_t pivot = 0; pivot < pivots_; ++pivot) {
      const int surplus = shared[pivot] * buckets_ - least_share * pivot_distances_[pivot];
      if (surplus <= best) continue;
      best = surplus;
      row.branch = pivot + 1;
    }
  }

  // Orders the rows by branch, and returns the sizes of the parts.
  [[nodiscard]] std::vector<uint32_t> split() const {
    std::array<uint32_t, kMostPivots + 1> sizes{};
    for (const Relative& row : rows_) ++sizes[row.branch];
    // Rows with no structure are cut by distance, so that outliers widen the radius of few leaves.
    if (std::ranges::max(sizes) > rows_.size() / 8 * 7) {
      std::ranges::sort(rows_, {}, &Relative::distance);
      const size_t count = divide_up(rows_.size(), Clade::kMostMembers);
      std::vector<uint32_t> parts;
      for (size_t i = 0; i < count; ++i) parts.push_back((i + 1) * rows_.size() / count - i * rows_.size() / count);
      return parts;
    }
    // Small branches lie side by side and share a part.
    std::array<uint32_t, kMostPivots + 1> by_size{}, places{};
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::sort(by_size, {}, [&](uint32_t branch) { return sizes[branch]; });
    std::vector<uint32_t> parts{0};
    for (uint32_t place = 0; const uint32_t branch : by_size) {
      places[branch] = std::exchange(place, place + sizes[branch]);
      if (parts.back() >= kFewestInPart) parts.push_back(0);
      parts.back() += sizes[branch];
    }
    const std::vector<Relative> unordered(rows_.begin(), rows_.end());
    for (const Relative& row : unordered) rows_[places[row.branch]++] = row;
    return parts;
  }

 private:
  static constexpr size_t kMostPivots = 48, kRowsPerPivot = 256, kSamplesPerPivot = 32;
  // No more than an eighth of a fork, so that every split makes progress.
  static constexpr uint32_t kFewestInPart = Clade::kMostMembers / 8;

  void set_pivot(size_t pivot, const Score* scores) {
    pivot_distances_[pivot] =
        simd::mark_differences(scores, consensus_.data(), buckets_, &pivot_bits_[pivot * buckets_ / 64]);
  }

  void move_pivots_to_ancestors() {
    const size_t samples = pivots_ * kSamplesPerPivot;
    std::vector<std::vector<const Score*>> followers(pivots_);
    for (size_t sample = 0; sample < samples; ++sample) {
      Relative row = rows_[(2 * sample + 1) * rows_.size() / (2 * samples)];  // none of the first pivots
      choose_branch(row);
      if (row.branch != 0) followers[row.branch - 1].push_back(row.scores);
    }
    std::vector<Score> ancestor(buckets_);
    for (size_t pivot = 0; pivot < pivots_; ++pivot) {
      if (followers[pivot].empty()) continue;
      find_consensus(followers[pivot].size(), [&](size_t i) { return followers[pivot][i]; }, ancestor);
      set_pivot(pivot, ancestor.data());
    }
    are_ancestors_ = true;
  }

  std::span<Relative> rows_;
  int buckets_;
  std::vector<Score> consensus_;
  size_t pivots_;
  std::vector<uint64_t> pivot_bits_;
  std::array<int, kMostPivots> pivot_distances_{};
  bool are_ancestors_ = false;
};

// Reorders the rows, and returns the range of each leaf, ascending.
std::vector<Range> cut_into_leaves(Runtime& runtime, std::span<Relative> rows, int buckets,
                                   const std::stop_token& stop) {
  std::vector<Range> leaves, open;
  const auto place = [&](Range part) { (part.size() <= Clade::kMostMembers ? leaves : open).push_back(part); };
  place({0, static_cast<uint32_t>(rows.size())});
  while (!open.empty()) {
    const std::vector<Range> groups = std::exchange(open, {});
    std::vector<std::optional<Fork>> forks(groups.size());
    runtime.parallel_for(groups.size(), [&](size_t i, int) {
      forks[i].emplace(rows.subspan(groups[i].begin, groups[i].size()), buckets);
    });
    for_each_item(runtime, rows.size(), stop, [&](size_t row) {
      const auto group = std::ranges::upper_bound(groups, row, {}, &Range::end);
      if (group != groups.end() && group->contains(row)) forks[group - groups.begin()]->choose_branch(rows[row]);
    });
    std::vector<std::vector<uint32_t>> parts(groups.size());
    runtime.parallel_for(groups.size(), [&](size_t i, int) { parts[i] = forks[i]->split(); });
    for (size_t i = 0; i < groups.size(); ++i) {
      for (uint32_t end = groups[i].begin; const uint32_t size : parts[i]) {
        place({end, end + size});
        end += size;
      }
    }
  }
  std::ranges::sort(leaves, {}, &Range::begin);
  return leaves;
}

}  // namespace

Clades::Clades(Runtime& runtime, const SearchRequest& request, std::span<const uint32_t> refs,
               const std::stop_token& stop)
    : buckets_(request.buckets()), refs_(refs.begin(), refs.end()), ref_leaves_(refs.size()) {
  std::vector<uint32_t> originals;
  std::vector<Relative> rows = without_surplus_copies(runtime, request, refs, originals, stop);
  score_classes_ = score_classes_for(rows.size());
  size_t words = 0;
  for (const Range leaf : cut_into_leaves(runtime, rows, buckets_, stop)) add_clade(leaf, view().leaf_columns(), words);
  leaves_ = clades_.size();
  for (uint32_t leaf = 0; leaf < leaves_; leaf += Clade::kMostMembers)
    add_clade({leaf, std::min(leaves_, leaf + Clade::kMostMembers)}, view().root_columns(), words);
  ordinals_.resize(rows.size());
  rows_.resize(rows.size());
  consensuses_.resize(clades_.size() * buckets_);
  columns_ = LargeArray<uint32_t>(words);
  if (!request.wants_nearest()) {
    skews_.resize(rows.size());
    extreme_skews_.resize(leaves_);
  }
  for (uint32_t root = leaves_; root < clades_.size(); ++root) {
    std::vector<ScoreClasses> classes(clades_[root].count);
    runtime.parallel_for(classes.size(), [&](size_t i, int) {
      throw_if_stopped(stop);
      const uint32_t leaf = clades_[root].first + i;
      const auto members = std::span(rows).subspan(clades_[leaf].first, clades_[leaf].count);
      // Of rows that tie, the first that are met are then the ones that are kept.
      std::ranges::sort(members, {}, &Relative::place);
      for (uint32_t row = clades_[leaf].first; const Relative& member : members) {
        ref_leaves_[member.place] = leaf;
        ordinals_[row] = refs[member.place];
        rows_[row++] = member.scores;
      }
      classes[i] = fill_leaf(leaf);
      if (!skews_.empty()) find_skews(leaf);
    });
    fill_root(runtime, root, classes);
  }
  for (size_t place = 0; place < refs.size(); ++place) ref_leaves_[place] = ref_leaves_[originals[place]];
}

// A leaf is at least half as full as its columns are wide, and the roots add up to half as much again.
size_t Clades::most_rows(size_t bytes, int buckets, size_t extra) {
  const size_t first_root = size_t{kFewestScoreClasses + 4} * buckets * Clade::kStripWords * sizeof(uint32_t);
  return (bytes - std::min(bytes, first_root)) / (buckets * 2 / 5 + 64 + extra);
}

size_t Clades::bytes() const {
  return columns_.size_bytes() + std::span(consensuses_).size_bytes() + std::span(skews_).size_bytes() +
         refs_.size() * (3 * sizeof(uint32_t) + sizeof(void*));
}

CladeView Clades::view() const {
  return {clades_.data(), consensuses_.data(), columns_.data(), leaves_, static_cast<uint32_t>(clades_.size()),
          buckets_,       score_classes_};
}

std::optional<uint32_t> Clades::leaf_of(uint32_t ordinal) const {
  const auto found = std::ranges::lower_bound(refs_, ordinal);
  if (found == refs_.end() || *found != ordinal) return std::nullopt;
  return ref_leaves_[found - refs_.begin()];
}

void Clades::add_clade(Range members, size_t columns, size_t& words) {
  const auto column_words = static_cast<uint32_t>(round_up(divide_up(members.size(), 32), Clade::kStripWords));
  clades_.push_back(
      {.first = members.begin, .count = members.size(), .words = column_words, .radius = 0, .first_word = words});
  words += column_words * columns;
}

void Clades::flip(const Clade& clade, size_t column, uint32_t member) {
  columns_[clade.first_word + column * clade.words + member / 32] ^= 1U << member % 32;
}

void Clades::set_distance(const Clade& clade, uint32_t member, unsigned distance) {
  for (; distance != 0; distance &= distance - 1)
    flip(clade, view().distance_column() + std::countr_zero(distance), member);
}

Clades::ScoreClasses Clades::fill_leaf(uint32_t number) {
  const Clade leaf = clades_[number];
  const auto consensus = std::span(consensuses_).subspan(size_t{number} * buckets_, buckets_);
  find_consensus(leaf.count, [&](size_t member) { return rows_[leaf.first + member]; }, consensus);
  const CladeView all = view();
  ScoreClasses classes(size_t{score_classes_} * buckets_ / 64);
  const auto add_class = [&](uint32_t bucket, Score score) {
    const uint32_t bit = all.class_of(bucket, score);
    classes[bit / 64] |= uint64_t{1} << bit % 64;
  };
  for (int bucket = 0; bucket < buckets_; ++bucket) add_class(bucket, consensus[bucket]);
  std::fill_n(&columns_[leaf.first_word], size_t{leaf.words} * buckets_, ~0U);
  std::array<uint32_t, kMaxBuckets + simd::kListOverrun> differences;
  for (uint32_t member = 0; member < leaf.count; ++member) {
    const Score* row = rows_[leaf.first + member];
    const int distance = simd::list_differences(row, consensus.data(), buckets_, differences.data());
    for (const uint32_t bucket : std::span(differences).first(distance)) {
      flip(leaf, bucket, member);
      add_class(bucket, row[bucket]);
    }
    set_distance(leaf, member, distance);
    clades_[number].radius = std::max(clades_[number].radius, distance);
  }
  return classes;
}

void Clades::find_skews(uint32_t leaf) {
  const Clade& members = clades_[leaf];
  for (uint32_t row = members.first; row < members.first + members.count; ++row)
    skews_[row] = static_cast<int16_t>(skew_of(simd::compare_pair(rows_[row], view().consensus(leaf), buckets_)));
  const auto [least, most] = std::ranges::minmax(std::span(skews_).subspan(members.first, members.count));
  extreme_skews_[leaf] = {least, most};
}

int Clades::furthest_skew(uint32_t leaf, int skew) const {
  return std::max(skew - extreme_skews_[leaf].first, extreme_skews_[leaf].second - skew);
}

void Clades::fill_root(Runtime& runtime, uint32_t number, std::span<const ScoreClasses> of_leaves) {
  constexpr size_t kBucketsAtOnce = 16;
  const CladeView all = view();
  const Clade root = clades_[number];
  const auto consensus = std::span(consensuses_).subspan(size_t{number} * buckets_, buckets_);
  find_consensus(root.count, [&](size_t member) { return all.consensus(root.first + member); }, consensus);
  std::vector<std::atomic<unsigned>> distances(root.count);
  runtime.parallel_for(buckets_ / kBucketsAtOnce, [&](size_t run, int) {
    const uint32_t first = run * kBucketsAtOnce;
    std::fill_n(&columns_[root.first_word + size_t{all.lacking_column(first, 0)} * root.words],
                kBucketsAtOnce * score_classes_ * root.words, ~0U);
    for (uint32_t member = 0; member < root.count; ++member) {
      const ScoreClasses& classes = of_leaves[member];
      for (size_t word = all.class_of(first, 0) / 64; word < all.class_of(first + kBucketsAtOnce, 0) / 64; ++word) {
        for (uint64_t bits = classes[word]; bits != 0; bits &= bits - 1)
          flip(root, all.leaf_columns() + word * 64 + std::countr_zero(bits), member);
      }
      unsigned lacking = 0;
      for (uint32_t bucket = first; bucket < first + kBucketsAtOnce; ++bucket) {
        const uint32_t usual = all.class_of(bucket, consensus[bucket]);
        if ((classes[usual / 64] >> usual % 64 & 1) != 0) {
          flip(root, bucket, member);
        } else {
          ++lacking;
        }
      }
      if (lacking != 0) distances[member] += lacking;
    }
  });
  for (uint32_t member = 0; member < root.count; ++member) set_distance(root, member, distances[member]);
}

std::shared_ptr<const Clades> CladeCache::find(std::span<const uint32_t> refs) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const auto& held) { return std::ranges::equal(held->refs(), refs); });
  return found != entries_.end() ? *found : nullptr;
}

bool CladeCache::holds(std::span<const uint32_t> refs) {
  const std::lock_guard lock(mutex_);
  return find(refs) != nullptr;
}

std::shared_ptr<const Clades> CladeCache::clades_of(Runtime& runtime, const SearchRequest& request,
                                                    std::span<const uint32_t> refs, const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  if (auto held = find(refs)) return held;
  const size_t room = runtime.settings().memory / 4;
  while (!entries_.empty() && Clades::most_rows(room - std::min(room, bytes_), request.buckets()) < refs.size()) {
    bytes_ -= entries_.front()->bytes();
    entries_.pop_front();
  }
  entries_.push_back(std::make_shared<Clades>(runtime, request, refs, stop));
  bytes_ += entries_.back()->bytes();
  return entries_.back();
}

}  // namespace kindb
