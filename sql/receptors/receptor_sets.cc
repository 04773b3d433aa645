// SELECT a_id, b_id, distance FROM receptor_pairs('tcr', 2);
// SELECT distance, pairs FROM receptor_pair_counts('tcr', 2);
// SELECT a, b, score FROM receptor_overlap('tcr', 1);
// SELECT id, cluster FROM receptor_clusters('tcr', 1);
// Each has a twin, such as repertoire_pairs, that takes a source in place of the table.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/receptors/overlap.h"
#include "engine/receptors/partner_finder.h"
#include "sql/connection/arguments.h"
#include "sql/connection/listing.h"
#include "sql/receptors/job.h"
#include "sql/receptors/repertoire_source.h"

namespace kindb::sql {
namespace {

using From = ReceptorJob::From;

std::optional<std::string_view> repertoire_name(const ReceptorSet& set, uint32_t number) {
  const std::string& name = set.repertoires()[number].name;
  return name.empty() ? std::nullopt : std::optional<std::string_view>(name);
}

// A join starts a cursor again for each outer row, which loads nothing unless the arguments change.
class ReceptorCursor : public Cursor {
 public:
  ReceptorCursor(std::shared_ptr<Connection> connection, From from) : connection_(std::move(connection)), from_(from) {}

 protected:
  // Whether it did.
  bool load(const Call& call) {
    std::string arguments = call.fingerprint();
    if (arguments == arguments_) return false;
    arguments_.clear();
    job_.emplace(*connection_, call, from_);
    arguments_ = std::move(arguments);
    return true;
  }

  std::shared_ptr<Connection> connection_;
  std::optional<ReceptorJob> job_;

 private:
  From from_;
  std::string arguments_;
};

// All pairs stream from one search. Those of one id, and those that a join asks for again, are looked up.
class ReceptorPairsCursor final : public ReceptorCursor {
 public:
  using ReceptorCursor::ReceptorCursor;

  void start(const Call& call) override {
    stream_.reset();
    const bool first_start = load(call);
    if (first_start) finder_.reset();
    const auto key = std::ranges::find(call.constraints, Constraint::kEqual, &Constraint::comparison);
    const bool keyed = key != call.constraints.end();
    if (first_start && !keyed) {
      stream_.emplace(job_->set(), job_->runtime());
      return;
    }
    if (!finder_) finder_.emplace(job_->set());
    if (finder_->should_hold_partners(keyed ? 0 : job_->set().row_count(), job_->runtime().settings().threads)) {
      job_->run([&](NeighbourJob& job) {
        finder_->hold_partners(job);
        return true;
      });
    }
    if (!keyed) return finder_->start(PartnerFinder::kA, std::nullopt);
    // SQLite checks each row again, so any id will do for a value that is none.
    finder_->start(static_cast<PartnerFinder::End>(key->column), key->values[0].as_whole_number().value_or(0));
  }

  bool next() override {
    pair_ = stream_ ? stream_->next(connection_->poll()) : finder_->next(connection_->poll());
    if (stream_ && pair_ == nullptr) job_->report(stream_->job());
    return pair_ != nullptr;
  }

  void column(int column, Result result) override {
    enum Number : uint8_t { kAId, kBId, kDistance, kACdr3, kBCdr3, kARepertoire, kBRepertoire };
    if (column <= kBId) return result.set((column == kAId ? pair_->a : pair_->b).row->id);
    if (column == kDistance) return result.set(pair_->distance);
    if (column <= kBCdr3) return result.set(job_->set().cdr3((column == kACdr3 ? pair_->a : pair_->b).item));
    if (column <= kBRepertoire)
      result.set(repertoire_name(job_->set(), (column == kARepertoire ? pair_->a : pair_->b).row->repertoire));
  }

  // Pairs come in no fixed order, so their numbers would not do.
  [[nodiscard]] std::optional<int64_t> row_key() const override {
    const ReceptorSet::Row* first = job_->set().all_rows().data();
    return (pair_->a.row - first) << 30 | (pair_->b.row - first);
  }

 private:
  std::optional<NeighbourStream> stream_;
  std::optional<PartnerFinder> finder_;
  const NeighbourStream::Pair* pair_ = nullptr;
};

class ReceptorClustersCursor final : public ReceptorCursor {
 public:
  using ReceptorCursor::ReceptorCursor;

  void start(const Call& call) override {
    if (load(call)) {
      rows_ = job_->run(cluster_receptors);
      sizes_.assign(rows_.size() + 1, 0);
      for (const ClusteredRow& row : rows_) ++sizes_[row.cluster];
      by_cluster_.clear();
    }
    // Joins look rows up by id or by cluster.
    rest_ = rows_;
    for (const Constraint& constraint : call.constraints) {
      if (constraint.comparison != Constraint::kEqual) continue;
      const std::optional<int64_t> key = constraint.values[0].as_whole_number();
      const auto rows = !key ? rest_.first(0) : constraint.column == 0 ? with_id(*key) : in_cluster(*key);
      if (rows.size() < rest_.size()) rest_ = rows;
    }
  }

  bool next() override {
    if (rest_.empty()) return false;
    row_ = rest_.data();
    rest_ = rest_.subspan(1);
    return true;
  }

  void column(int column, Result result) override {
    enum Number : uint8_t { kId, kCluster, kSize, kCdr3 };
    if (column == kId) result.set(row_->id);
    if (column == kCluster) result.set(row_->cluster);
    if (column == kSize) result.set(sizes_[row_->cluster]);
    if (column == kCdr3) result.set(job_->set().cdr3(row_->item));
  }

  [[nodiscard]] std::optional<int64_t> row_key() const override { return row_->id; }

 private:
  [[nodiscard]] std::span<const ClusteredRow> with_id(int64_t id) const {
    return std::ranges::equal_range(rows_, id, {}, &ClusteredRow::id);
  }

  std::span<const ClusteredRow> in_cluster(int64_t cluster) {
    const auto cluster_of = [](const ClusteredRow& row) { return int64_t{row.cluster}; };
    if (by_cluster_.empty())
      std::ranges::sort(by_cluster_ = rows_, {},
                        [](const ClusteredRow& row) { return std::pair(row.cluster, row.id); });
    return std::ranges::equal_range(by_cluster_, cluster, {}, cluster_of);
  }

  std::vector<ClusteredRow> rows_;
  std::vector<ClusteredRow> by_cluster_;  // made at first need
  std::vector<uint32_t> sizes_;
  std::span<const ClusteredRow> rest_;
  const ClusteredRow* row_ = nullptr;
};

// In order of name. Between two sides, `a` is of the first and `b` of the second.
class OverlapCursor final : public ReceptorCursor {
 public:
  using ReceptorCursor::ReceptorCursor;

  void start(const Call& call) override {
    constexpr std::array<std::string_view, 7> kMeasures{"product", "pairs",   "min",          "max",
                                                        "mean",    "jaccard", "morisita_horn"};
    measure_ = static_cast<OverlapMeasure>(choose("measure", call["measure"], kMeasures));
    if (measure_ >= OverlapMeasure::kJaccard && nearness_of(call).max_distance != 0)
      throw InputError("jaccard and morisita_horn need a distance of 0");
    given_ = 0;
    if (!load(call)) return;
    matrix_ = job_->run([&](NeighbourJob& job) { return overlap_matrix(job, measure_); });
    const auto& repertoires = job_->set().repertoires();
    sides_ = {};
    for (uint32_t number = 0; number < repertoires.size(); ++number) sides_[repertoires[number].side].push_back(number);
    if (!job_->set().two_sides()) sides_[1] = sides_[0];
    for (auto& side : sides_)
      std::ranges::sort(side, {}, [&](uint32_t number) -> const auto& { return repertoires[number].name; });
  }

  bool next() override { return given_++ < sides_[0].size() * sides_[1].size(); }

  void column(int column, Result result) override {
    const uint32_t a = sides_[0][(given_ - 1) / sides_[1].size()], b = sides_[1][(given_ - 1) % sides_[1].size()];
    if (column < 2) return result.set(repertoire_name(job_->set(), column == 0 ? a : b));
    if (column > 2) return;
    const long double score = matrix_[a * job_->set().repertoires().size() + b];
    measure_ < OverlapMeasure::kMean&& score < 0x1p63 ? result.set(static_cast<int64_t>(score))
                                                      : result.set(static_cast<double>(score));
  }

 private:
  OverlapMeasure measure_ = OverlapMeasure::kProduct;
  std::vector<long double> matrix_;
  std::array<std::vector<uint32_t>, 2> sides_;
  size_t given_ = 0;
};

Listing list_pair_counts(Connection& connection, const Call& call, From from) {
  ReceptorJob job(connection, call, from);
  const auto counts = job.run(count_pairs);
  Listing rows;
  for (int64_t distance = 0; distance <= job.set().nearness().max_distance; ++distance)
    rows.push_back({distance, static_cast<int64_t>(counts.at(distance))});
  return rows;
}

}  // namespace

void add_receptor_sets(Registry& registry) {
  const auto connection = registry.connection;
  for (const From from : {From::kTables, From::kFiles}) {
    const bool files = from == From::kFiles;
    const auto add = [&](Relation relation) {
      if (files) relation.columns = RepertoireSource::with_options(std::move(relation.columns));
      relation.direct_only = files;
      registry.relations.push_back(std::move(relation));
    };
    add({.name = files ? "repertoire_pairs" : "receptor_pairs",
         .example = files ? "SELECT a_cdr3, b_cdr3, distance FROM repertoire_pairs('examples/repertoires', 1)"
                          : "SELECT a_id, b_id, distance FROM receptor_pairs('tcr', 1)",
         .columns = ReceptorJob::with_arguments(from, {{"a_id", "INTEGER", Column::kKey},
                                                       {"b_id", "INTEGER", Column::kKey},
                                                       {"distance", "INTEGER"},
                                                       {"a_cdr3", "TEXT"},
                                                       {"b_cdr3", "TEXT"},
                                                       {"a_repertoire", "TEXT"},
                                                       {"b_repertoire", "TEXT"}}),
         .make_cursor = [=] { return std::make_unique<ReceptorPairsCursor>(connection, from); }});
    add({.name = files ? "repertoire_pair_counts" : "receptor_pair_counts",
         .example = files ? "SELECT distance, pairs FROM repertoire_pair_counts('examples/repertoires', 2)"
                          : "SELECT distance, pairs FROM receptor_pair_counts('tcr', 2)",
         .columns = ReceptorJob::with_arguments(from, {{"distance", "INTEGER"}, {"pairs", "INTEGER"}}),
         .make_cursor = listing_cursor([=](const Call& call) { return list_pair_counts(*connection, call, from); })});
    add({.name = files ? "repertoire_clusters" : "receptor_clusters",
         .example = files ? "SELECT cdr3, cluster, size FROM repertoire_clusters('examples/repertoires', 1)"
                          : "SELECT id, cluster, size FROM receptor_clusters('tcr', 1)",
         .columns = ReceptorJob::with_arguments(from,
                                                {{"id", "INTEGER", Column::kKey},
                                                 {"cluster", "INTEGER", Column::kKey},
                                                 {"size", "INTEGER"},
                                                 {"cdr3", "TEXT"}},
                                                /*takes_other=*/false),
         .make_cursor = [=] { return std::make_unique<ReceptorClustersCursor>(connection, from); }});
    std::vector<Column> overlap = ReceptorJob::with_arguments(from, {{"a", "TEXT"}, {"b", "TEXT"}, {"score", ""}});
    overlap.push_back({"measure", "TEXT", Column::kOptional});
    add({.name = files ? "repertoire_overlap" : "receptor_overlap",
         .example = files ? "SELECT a, b, score FROM repertoire_overlap('examples/repertoires', 1)"
                          : "SELECT a, b, score FROM receptor_overlap('tcr', 1)",
         .columns = std::move(overlap),
         .make_cursor = [=] { return std::make_unique<OverlapCursor>(connection, from); }});
  }
}

}  // namespace kindb::sql
