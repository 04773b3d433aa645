#include "sql/genomes/aligned_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <tuple>
#include <utility>

namespace kindb::sql {
namespace {

// Nothing if there are sequences and too little of them aligns.
std::optional<double> best_ani(const Identity& identity, const Hit& hit, const AlignedPair& pair) {
  if (!pair.has_sequences) return identity.ani(hit.counts);
  return pair.alignment ? std::optional(pair.alignment->ani) : std::nullopt;
}

bool reaches_min_ani(const PairJob& job, const Identity& identity, const Hit& hit, const AlignedPair& pair) {
  return !job.min_ani || best_ani(identity, hit, pair) >= *job.min_ani;
}

class BatchAligned final : public AlignedRows {
 public:
  BatchAligned(Connection& connection, const PairJob& job, std::unique_ptr<PairRows> rows)
      : job_(job),
        identity_(job.identity()),
        source_(std::move(rows)),
        batch_size_(connection.settings().threads),
        largest_batch_(std::min<size_t>(connection.settings().memory / 4096, 1 << 18)) {}

  bool next(PairRow& row) override {
    do {
      if (given_ == rows_.size() && !align_batch()) return false;
      row = rows_[given_++];
    } while (!reaches_min_ani(job_, identity_, row.hit, aligned()));
    return true;
  }

  [[nodiscard]] const AlignedPair& aligned() const override { return results_[given_ - 1]; }

 private:
  // A statement with a LIMIT wastes little, and a long one gets batches that reuse their genomes.
  bool align_batch() {
    rows_.clear();
    given_ = 0;
    std::vector<RowPair> pairs;
    for (PairRow row{}; rows_.size() < batch_size_ && !ended_;) {
      ended_ = !source_->next(row);
      if (ended_) break;
      rows_.push_back(row);
      pairs.push_back({row.hit.query, row.hit.ref});
    }
    batch_size_ = std::min(4 * batch_size_, largest_batch_);
    results_ = job_.aligner ? job_.aligner->align(std::move(pairs), job_.min_ani.value_or(0))
                            : std::vector<AlignedPair>(rows_.size());
    return !rows_.empty();
  }

  const PairJob& job_;
  Identity identity_;
  std::unique_ptr<PairRows> source_;
  bool ended_ = false;
  size_t batch_size_;
  size_t largest_batch_;
  std::vector<PairRow> rows_;
  std::vector<AlignedPair> results_;
  size_t given_ = 0;
};

// A hit's place in the order by alignment. Greater is better.
struct Standing {
  bool covers_query;
  double ani;

  auto operator<=>(const Standing&) const = default;
};

struct RankedHit {
  Hit hit;
  AlignedPair aligned;
  Standing standing;
};

// One query's hits, which are aligned from the sketch's best until no other could enter the first `top_k`.
class Shortlist {
 public:
  // `hits` come in the sketch's order. A `top_k` of 0 wants them all.
  Shortlist(const PairJob& job, const Identity& identity, std::span<const Hit> hits, size_t top_k)
      : job_(job),
        identity_(identity),
        by_sketch_(hits),
        waiting_(hits.begin(), hits.end()),
        top_k_(top_k != 0 ? top_k : hits.size()) {
    std::ranges::stable_sort(waiting_, std::greater(), [&](const Hit& hit) {
      return std::pair(estimated_cover(hit) >= kMost, level_of(Measure::kWkid, hit.counts));
    });
  }

  // The hits to align next. Empty when the order is settled.
  std::vector<Hit> take_round() {
    std::vector<Hit> round;
    for (const size_t most = std::max(top_k_, taken_); next_ < waiting_.size() && round.size() < most; ++next_) {
      if (ranked_.size() >= top_k_ && best_case(next_) < ranked_[top_k_ - 1].standing) continue;
      cut_short_ = taken_ == top_k_ + kLongestTail;
      if (cut_short_) break;
      round.push_back(waiting_[next_]);
      ++taken_;
    }
    return round;
  }

  void add_round(std::span<const Hit> hits, std::span<const AlignedPair> results) {
    for (size_t at = 0; at < hits.size(); ++at) {
      const AlignedPair& pair = results[at];
      any_sequences_ = any_sequences_ || pair.has_sequences;
      if (!reaches_min_ani(job_, identity_, hits[at], pair)) continue;
      const double cover = pair.alignment       ? pair.alignment->query_aligned
                           : pair.has_sequences ? 0
                                                : estimated_cover(hits[at]);
      ranked_.push_back({hits[at], pair, {cover >= kMost, best_ani(identity_, hits[at], pair).value_or(0)}});
    }
    std::ranges::sort(ranked_, std::greater(), [](const RankedHit& entry) {
      const Alignment alignment = entry.aligned.alignment.value_or(Alignment{});
      return std::tuple(entry.standing, alignment.query_aligned + alignment.ref_aligned,
                        level_of(Measure::kJaccard, entry.hit.counts), ~entry.hit.ref);
    });
  }

  // Whether hits that might belong were left unaligned.
  [[nodiscard]] bool was_cut_short() const { return cut_short_ && any_sequences_; }

  // With nothing to align, the sketch's own order stands.
  std::vector<RankedHit> finish() && {
    if (!any_sequences_) {
      ranked_.clear();
      for (const Hit& hit : by_sketch_) {
        if (ranked_.size() < top_k_ && reaches_min_ani(job_, identity_, hit, {})) ranked_.push_back({hit, {}, {}});
      }
    }
    ranked_.resize(std::min(ranked_.size(), top_k_));
    return std::move(ranked_);
  }

  static constexpr size_t kLongestTail = 1000;

 private:
  static constexpr double kMost = 0.5;

  // The fraction of the query that would align, if all of the smaller genome did.
  static double estimated_cover(const Hit& hit) {
    return hit.counts.equal == 0
               ? 0
               : fraction(Measure::kQueryContainment, hit.counts) / fraction(Measure::kWkid, hit.counts);
  }

  // The sketch reads low for genomes that share only part of their sequence. The first hits are allowed to be as
  // incomplete as metagenomic bins, and the rest to differ as isolates do, or a search would align a whole species.
  [[nodiscard]] Standing best_case(size_t place) const {
    constexpr size_t kGivenEveryChance = 50;
    const Hit& hit = waiting_[place];
    const double shared = place < top_k_ + kGivenEveryChance ? 0.4 : 0.9;
    return {estimated_cover(hit) >= 0.6 * kMost,
            identity_.ani_high(hit.counts).value_or(0) / std::pow(shared, 1.0 / job_.refs->rows()->params().k)};
  }

  const PairJob& job_;
  const Identity& identity_;
  std::span<const Hit> by_sketch_;
  std::vector<Hit> waiting_;
  size_t top_k_;
  size_t next_ = 0;
  size_t taken_ = 0;
  std::vector<RankedHit> ranked_;
  bool any_sequences_ = false;
  bool cut_short_ = false;
};

class AlignmentRanking final : public AlignedRows {
 public:
  AlignmentRanking(Connection& connection, const PairJob& job, Scope wanted)
      : connection_(connection), job_(job), identity_(job.identity()), wanted_(std::move(wanted)) {
    Scope searched = job.scope_of({});
    searched.queries = wanted_.queries;
    if (!job.min_ani && !job.aligner->any_query_has_sequence()) searched.top_k = wanted_.top_k;
    stream_.emplace(connection, job, searched, /*start_small=*/false);
  }

  bool next(PairRow& row) override {
    do {
      while (ready_.empty()) {
        if (!rank_more()) return false;
      }
      const uint32_t rank = rank_ != 0 && ready_.front().hit.query == last_.hit.query ? rank_ + 1 : 1;
      last_ = ready_.front();
      ready_.pop_front();
      rank_ = rank;
    } while (!wanted_.criteria.admits(last_.hit.counts));
    row = {last_.hit, rank_};
    return true;
  }

  [[nodiscard]] const AlignedPair& aligned() const override { return last_.aligned; }

 private:
  // Several queries' rounds are aligned together, which keeps the threads busy.
  bool rank_more() {
    if (rest_.empty()) {
      std::optional<std::vector<Hit>> tile = stream_->next();
      if (!tile) return false;
      tile_ = std::move(*tile);
      rest_ = tile_;
    }
    std::vector<Shortlist> lists;
    for (size_t hits = 0; !rest_.empty() && lists.size() < queries_at_once_ && hits < kMostHitsAtOnce;) {
      const size_t count = std::ranges::upper_bound(rest_, rest_[0].query, {}, &Hit::query) - rest_.begin();
      lists.emplace_back(job_, identity_, rest_.first(count), wanted_.top_k);
      rest_ = rest_.subspan(count);
      hits += count;
    }
    queries_at_once_ = std::min(4 * queries_at_once_, kMostHitsAtOnce);
    while (align_round(lists)) {
    }
    for (Shortlist& list : lists) {
      if (list.was_cut_short() && !std::exchange(warned_, true)) {
        connection_.warn(fmt::format(
            "the sketches cannot order a query's hits, and only the best {} were aligned; ask for more hits (--top) to "
            "align more",
            wanted_.top_k + Shortlist::kLongestTail));
      }
      std::ranges::move(std::move(list).finish(), std::back_inserter(ready_));
    }
    return true;
  }

  bool align_round(std::vector<Shortlist>& lists) {
    std::vector<std::vector<Hit>> rounds;
    std::vector<RowPair> pairs;
    for (Shortlist& list : lists) {
      for (const Hit& hit : rounds.emplace_back(list.take_round())) pairs.push_back({hit.query, hit.ref});
    }
    const std::vector<AlignedPair> results = job_.aligner->align(std::move(pairs), job_.min_ani.value_or(0));
    std::span<const AlignedPair> rest = results;
    for (size_t at = 0; at < lists.size(); ++at) {
      if (!rounds[at].empty()) lists[at].add_round(rounds[at], rest);
      rest = rest.subspan(rounds[at].size());
    }
    return !results.empty();
  }

  static constexpr size_t kMostHitsAtOnce = 1 << 14;

  Connection& connection_;
  const PairJob& job_;
  Identity identity_;
  Scope wanted_;
  std::optional<PairStream> stream_;
  std::vector<Hit> tile_;
  std::span<const Hit> rest_;
  size_t queries_at_once_ = 4;
  std::deque<RankedHit> ready_;
  RankedHit last_{};
  uint32_t rank_ = 0;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<AlignedRows> with_alignments(Connection& connection, const PairJob& job,
                                             std::unique_ptr<PairRows> rows) {
  return std::make_unique<BatchAligned>(connection, job, std::move(rows));
}

std::unique_ptr<AlignedRows> ranked_by_alignment(Connection& connection, const PairJob& job, Scope wanted) {
  return std::make_unique<AlignmentRanking>(connection, job, std::move(wanted));
}

}  // namespace kindb::sql
