#include "sql/genomes/pair_cursor.h"

#include <array>
#include <cmath>

#include "sql/connection/arguments.h"
#include "sql/genomes/aligned_rows.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;
using Clock = std::chrono::steady_clock;
constexpr std::array kRankings{"jaccard"sv, "wkid"sv, "alignment"sv};

class PairCursor final : public Cursor {
 public:
  PairCursor(std::shared_ptr<Connection> connection, std::shared_ptr<const PairFunction> function)
      : connection_(std::move(connection)), function_(std::move(function)) {}

  void start(const Call& call) override {
    const auto running = connection_->enter();
    if (!job_) warn_of_percentage(call);
    min_matches_column_ = std::ranges::find(call.columns, "min_matches", &Column::name) - call.columns.begin();
    aligned_ani_column_ = std::ranges::find(call.columns, "aligned_ani", &Column::name) - call.columns.begin();
    aligned_ = nullptr;
    rows_.reset();
    std::string arguments = call.fingerprint();
    const bool repeated = job_ && arguments == arguments_ && job_->refs->is_current() && job_->queries->is_current();
    if (!repeated) {
      kept_.reset();
      job_ = prepare(call, std::exchange(job_, std::nullopt));
      identity_ = job_->identity();
      arguments_ = std::move(arguments);
      first_start_ = Clock::now();
      widened_ = false;
      wide_seconds_.reset();
    }
    const auto order = call.order.empty() ? kQueryId : static_cast<PairColumn>(call.order[0].column);
    const bool uses_rank = function_->ranked && call.uses(kRank);
    if (job_->ranks_by_alignment && uses_rank) {
      give_aligned(ranked_by_alignment(*connection_, *job_, job_->scope_of(call.constraints)));
      if (order == kQueryId) return;
      rows_ = sorted_best_first(*rows_, identity_, order);
      aligned_ = nullptr;
    } else {
      rows_ = rows_by_sketch(call, order, repeated);
    }
    if (job_->min_ani || call.columns_used >> aligned_ani_column_ != 0)
      give_aligned(with_alignments(*connection_, *job_, std::move(rows_)));
  }

  bool next() override { return rows_->next(row_); }

  void column(int column, Result result) override {
    const Counts counts = row_.hit.counts;
    switch (column) {
      case kQueryId:
        return result.set(job_->queries->ids()[row_.hit.query]);
      case kQuery:
        return result.set(job_->queries->name(row_.hit.query));
      case kRefId:
        return result.set(job_->refs->ids()[row_.hit.ref]);
      case kRef:
        return result.set(job_->refs->name(row_.hit.ref));
      case kAni:
        return result.set(identity_.ani(counts));
      case kAniLow:
        return result.set(identity_.ani_low(counts));
      case kAniHigh:
        return result.set(identity_.ani_high(counts));
      case kWkid:
        return result.set(fraction(Measure::kWkid, counts));
      case kJaccard:
        return result.set(fraction(Measure::kJaccard, counts));
      case kDistance:
        return result.set(identity_.distance(counts));
      case kQueryContainment:
        return result.set(fraction(Measure::kQueryContainment, counts));
      case kRefContainment:
        return result.set(fraction(Measure::kRefContainment, counts));
      case kCompleteness:
        return result.set(completeness(counts));
      case kLower:
        return result.set(counts.lower);
      case kEqual:
        return result.set(counts.equal);
      case kHigher:
        return result.set(counts.higher);
      case kBothEmpty:
        return result.set(counts.both_empty);
      default:
        if (column == kRank && function_->ranked) return result.set(row_.rank);
        if (column == min_matches_column_) return result.set(job_->min_matches);
        if (aligned_ == nullptr || column < aligned_ani_column_) return;
        const std::optional<Alignment>& alignment = aligned_->aligned().alignment;
        if (column != aligned_ani_column_)
          return give_aligned_column(column - aligned_ani_column_ - 1, alignment, result);
        if (alignment) result.set(alignment->ani);
    }
  }

  [[nodiscard]] std::optional<int64_t> row_key() const override { return int64_t{row_.hit.query} << 32 | row_.hit.ref; }

 private:
  std::unique_ptr<PairRows> rows_by_sketch(const Call& call, PairColumn order, bool repeated) {
    Scope wanted = job_->scope_of(call.constraints);
    const bool uses_rank = function_->ranked && call.uses(kRank);
    if (order != kQueryId && !(repeated && (wanted.queries || wanted.refs)))
      return best_first(*connection_, *job_, std::move(wanted), uses_rank, order, call.limit.value_or(1));
    Scope needed = uses_rank ? job_->keeping_ranks(wanted) : wanted;
    const bool replay = kept_ && kept_->replayable() && uses_rank == kept_ranks_ && kept_->scope().covers(needed);
    const bool widen = !replay && kept_ && wider_search_repays(needed);
    if (!replay) {
      if (widen) needed = needed.widened_for(kept_->scope());
      kept_.reset();
      kept_.emplace(*connection_, *job_, std::move(needed), call.limit.has_value());
      kept_ranks_ = uses_rank;
    }
    std::unique_ptr<PairRows> rows = kept_->rows(std::move(wanted), replay || widen);
    return order == kQueryId ? std::move(rows) : sorted_best_first(*rows, identity_, order);
  }

  void give_aligned(std::unique_ptr<AlignedRows> rows) {
    aligned_ = rows.get();
    rows_ = std::move(rows);
  }

  // The verbs take 95 for 0.95, so it is easily typed here too.
  void warn_of_percentage(const Call& call) const {
    for (const Constraint& bound : call.constraints) {
      if (bound.column == kAni && bound.values[0].as_number().value_or(0) > 1)
        connection_->warn("ani is a fraction, such as 0.95, but is compared with a number above 1");
    }
  }

  [[nodiscard]] PairJob prepare(const Call& call, const std::optional<PairJob>& previous) const {
    PairJob job;
    function_->prepare(*connection_, call, job);
    if (job.min_matches < 0) job.min_matches = job.identity().min_matches();
    if (const Value given = call["min_matches"]; !given.is_null()) {
      job.min_matches = static_cast<int>(integer_in("min_matches", given, 0, kMaxBuckets));
    }
    if (!call["min_ani"].is_null()) job.min_ani = fraction_of("min_ani", call["min_ani"]);
    if (job.refs->table() != nullptr)
      job.aligner = std::make_shared<SideAligner>(*connection_, job.queries, job.refs, std::move(job.query_files));
    if (function_->ranked) {
      const std::string_view ranking = kRankings.at(choose("rank_by", call["rank_by"], kRankings));
      job.rank_by = ranking == "wkid" ? Measure::kWkid : Measure::kJaccard;
      job.ranks_by_alignment = ranking == "alignment";
    }
    if (!function_->ranked || call["among"].is_null()) return job;
    const std::string among(call["among"].text());
    if (previous && previous->among && previous->among->table == among && previous->refs->rows() == job.refs->rows()) {
      job.among = previous->among;
    } else {
      const Ordinals listed = job.refs->listed_in(among);
      job.among = std::make_shared<PairJob::Among>(PairJob::Among{among, listed, job.refs->rows()->subset(listed)});
    }
    return job;
  }

  // A join asks for one outer row's pairs at a time, and how many rows will follow is unknown. Once those searches
  // have cost as much as one for all of them would, that one is run, so the total is at most twice the better choice.
  // If its results prove too many to keep, it is not tried again.
  bool wider_search_repays(const Scope& needed) {
    if (widened_ && !kept_->replayable()) wide_seconds_ = HUGE_VAL;
    if (!wide_seconds_)
      wide_seconds_ = estimated_seconds(*connection_->runtime(), job_->request_for(needed.widened_for(kept_->scope())));
    return widened_ = std::chrono::duration<double>(Clock::now() - first_start_).count() >= *wide_seconds_;
  }

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<const PairFunction> function_;
  ptrdiff_t min_matches_column_ = 0;
  ptrdiff_t aligned_ani_column_ = 0;  // the other columns of an alignment follow it, and are the last
  std::string arguments_;
  std::optional<PairJob> job_;
  Identity identity_{SketchParams()};
  std::optional<KeptSearch> kept_;
  bool kept_ranks_ = false;
  Clock::time_point first_start_;
  std::optional<double> wide_seconds_;
  bool widened_ = false;
  std::unique_ptr<PairRows> rows_;
  const AlignedRows* aligned_ = nullptr;  // the same rows, if they are aligned
  PairRow row_{};
};

}  // namespace

Relation pair_relation(const std::shared_ptr<Connection>& connection, PairFunction function) {
  std::vector<Column> columns{{"query_id", "INTEGER", Column::kIdentity},
                              {"query", "TEXT", Column::kIdentity},
                              {"ref_id", "INTEGER", Column::kIdentity},
                              {"ref", "TEXT", Column::kIdentity},
                              {"ani", "REAL", Column::kBounded},
                              {"ani_low", "REAL"},
                              {"ani_high", "REAL"},
                              {"wkid", "REAL", Column::kBounded},
                              {"jaccard", "REAL", Column::kBounded},
                              {"distance", "REAL", Column::kBounded},
                              {"query_containment", "REAL", Column::kBounded},
                              {"ref_containment", "REAL", Column::kBounded},
                              {"completeness", "REAL"},
                              {"lower", "INTEGER"},
                              {"equal", "INTEGER", Column::kBounded},
                              {"higher", "INTEGER"},
                              {"both_empty", "INTEGER"}};
  const bool ranked = function.ranked;
  if (ranked) columns.push_back({"rank", "INTEGER", Column::kBounded});
  columns.insert(columns.end(), function.arguments.begin(), function.arguments.end());
  columns.push_back({"min_matches", "INTEGER", Column::kDefaulted});
  if (ranked) columns.push_back({"rank_by", "TEXT", Column::kOptional});
  if (function.takes_among) columns.push_back({"among", "TEXT", Column::kOptional});
  columns.insert(columns.end(), {{"min_ani", "REAL", Column::kOptional}, {"aligned_ani", "REAL", Column::kHidden}});
  std::ranges::copy(aligned_columns(), std::back_inserter(columns));
  const auto shared = std::make_shared<const PairFunction>(std::move(function));
  return {.name = shared->name,
          .example = shared->example,
          .columns = std::move(columns),
          .direct_only = shared->direct_only,
          .make_cursor = [connection, shared] { return std::make_unique<PairCursor>(connection, shared); },
          .gives_order =
              [ranked](std::span<const OrderTerm> order, bool limited) {
                const std::array<OrderTerm, 2> natural{{{kQueryId, false}, {ranked ? kRank : kRefId, false}}};
                return (order.size() <= natural.size() && std::equal(order.begin(), order.end(), natural.begin())) ||
                       (limited && is_best_first(order, ranked));
              }};
}

}  // namespace kindb::sql
