// SELECT a_id, b_id, distance FROM receptor_pairs('tcr', 2);
// SELECT distance, pairs FROM receptor_pair_counts('tcr', 2);
// SELECT a, b, score FROM receptor_overlap('tcr', 1);
// SELECT id, cluster FROM receptor_clusters('tcr', 1);
// Each has a twin, such as repertoire_pairs, that takes a source in place of the table.
#include <algorithm>
#include <array>
#include <utility>

#include "engine/receptors/ordered_pairs.h"
#include "engine/receptors/pair_summaries.h"
#include "engine/receptors/partner_finder.h"
#include "sql/connection/arguments.h"
#include "sql/connection/function_cursor.h"
#include "sql/connection/listing.h"
#include "sql/receptors/job.h"
#include "sql/receptors/repertoire_source.h"
#include "sql/receptors/table.h"

namespace kindb::sql {
namespace {

std::optional<std::string_view> repertoire_name(const ReceptorJob& job, uint32_t number) {
  return unless_empty<std::string_view>(job.set().repertoires()[number].name);
}

// All pairs stream from one search. Those of one id, and those that a join asks for again, are looked up.
class ReceptorPairsCursor final : public FunctionCursor<ReceptorPairsCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  void start(const Call& call) override {
    ordered_.reset();
    start_unordered(call);
    if (!call.order.empty()) put_in_order();
  }

  bool next() override {
    pair_ = ordered_ ? ordered_->next() : next_unordered();
    match_.reset();
    return pair_ != nullptr;
  }

  // With a LIMIT, SQLite's own sort is better, since it keeps only that many rows.
  static bool gives_order(std::span<const OrderTerm> order, bool limited) {
    constexpr std::array<OrderTerm, 2> kByIds{{{PartnerFinder::kA, false}, {PartnerFinder::kB, false}}};
    return !limited && std::ranges::equal(order, kByIds);
  }

  static std::vector<Column> columns() {
    return {
        gives(
            "a_id", "INTEGER", [](auto& self) { return self.pair_->a.row->id; }, Column::kKey),
        gives(
            "b_id", "INTEGER", [](auto& self) { return self.pair_->b.row->id; }, Column::kKey),
        gives("distance", "INTEGER", [](auto& self) { return self.pair_->distance; }),
        gives("a_cdr3", "TEXT", [](auto& self) { return self.job_->chains().cdr3(self.beta().a); }),
        gives("b_cdr3", "TEXT", [](auto& self) { return self.job_->chains().cdr3(self.beta().b); }),
        gives("a_repertoire", "TEXT",
              [](auto& self) { return repertoire_name(*self.job_, self.pair_->a.row->repertoire); }),
        gives("b_repertoire", "TEXT",
              [](auto& self) { return repertoire_name(*self.job_, self.pair_->b.row->repertoire); }),
        gives(
            "a_cell", "TEXT", [](auto& self) { return self.job_->cell(self.pair_->a.item, self.pair_->a.row->id); },
            Column::kHidden),
        gives(
            "b_cell", "TEXT", [](auto& self) { return self.job_->cell(self.pair_->b.item, self.pair_->b.row->id); },
            Column::kHidden),
        gives(
            "a_alpha_cdr3", "TEXT", [](auto& self) { return self.alpha_cdr3(&Side::a); }, Column::kHidden),
        gives(
            "b_alpha_cdr3", "TEXT", [](auto& self) { return self.alpha_cdr3(&Side::b); }, Column::kHidden),
        gives(
            "alpha_distance", "INTEGER", [](auto& self) { return self.distance_of(&Match::alpha); }, Column::kHidden),
        gives("beta_distance", "INTEGER", [](auto& self) { return self.distance_of(&Match::beta); }, Column::kHidden)};
  }

  // Pairs come in no fixed order, so a pair is known by its two rows.
  [[nodiscard]] std::optional<int64_t> row_key() const override {
    const ReceptorSet::Row* first = job_->set().all_rows().data();
    return (pair_->a.row - first) << 30 | (pair_->b.row - first);
  }

 private:
  using Match = PairedCells::Match;
  using Side = Match::Side;

  static constexpr int kACdr3 = 3;
  static constexpr int kBCdr3 = 4;

  void start_unordered(const Call& call) {
    stream_.reset();
    const bool first_start = load_if_new(call, [&] { job_.emplace(*connection_, call); });
    if (first_start) finder_.reset();
    const auto key = std::ranges::find(call.constraints, Constraint::kEqual, &Constraint::comparison);
    const bool keyed = key != call.constraints.end();
    if (first_start && !keyed) {
      stream_.emplace(job_->set(), job_->runtime());
      if (call.order.empty() && (call.uses(kACdr3) || call.uses(kBCdr3))) stream_->expect_cdr3s_to_be_read();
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

  const NeighbourStream::Pair* next_unordered() {
    const NeighbourStream::Pair* pair =
        stream_ ? stream_->next(connection_->poll()) : finder_->next(connection_->poll());
    if (stream_ && pair == nullptr) job_->report(stream_->job());
    return pair;
  }

  void put_in_order() {
    constexpr size_t kPairsBetweenPolls = 1 << 16;
    ordered_.emplace(job_->set(), job_->runtime(), job_->set().spare_memory(job_->runtime().settings()) / 4);
    for (size_t count = 1; const NeighbourStream::Pair* pair = next_unordered(); ++count) {
      ordered_->add(*pair);
      if (count % kPairsBetweenPolls == 0) connection_->poll()();
    }
  }

  // Null unless chains are paired.
  const Match* match() {
    const PairedCells* cells = job_->set().cells();
    if (cells != nullptr && !match_) match_ = cells->match(pair_->a.item, pair_->b.item);
    return match_ ? &*match_ : nullptr;
  }
  // Single chains stand where paired ones have their beta chains.
  Side beta() { return match() != nullptr ? match()->beta : Side{pair_->a.item, pair_->b.item, pair_->distance}; }
  std::optional<std::string_view> alpha_cdr3(uint32_t Side::* end) {
    return match() != nullptr ? std::optional(job_->chains().cdr3(match()->alpha.*end)) : std::nullopt;
  }
  std::optional<int> distance_of(Side Match::* side) {
    return match() != nullptr ? std::optional((match()->*side).distance) : std::nullopt;
  }

  std::optional<ReceptorJob> job_;
  std::optional<Match> match_;
  std::optional<NeighbourStream> stream_;
  std::optional<PartnerFinder> finder_;
  std::optional<OrderedPairs> ordered_;
  const NeighbourStream::Pair* pair_ = nullptr;
};

class ReceptorClustersCursor final : public FunctionCursor<ReceptorClustersCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  void start(const Call& call) override {
    if (load_if_new(call, [&] { job_.emplace(*connection_, call); })) {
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

  static std::vector<Column> columns() {
    return {gives(
                "id", "INTEGER", [](auto& self) { return self.row_->id; }, Column::kKey),
            gives(
                "cluster", "INTEGER", [](auto& self) { return self.row_->cluster; }, Column::kKey),
            gives("size", "INTEGER", [](auto& self) { return self.sizes_[self.row_->cluster]; }),
            gives("cdr3", "TEXT", [](auto& self) { return self.cdr3(Chain::kBeta); }),
            gives(
                "cell_name", "TEXT", [](auto& self) { return self.job_->cell(self.item(), self.row_->id); },
                Column::kHidden),
            gives(
                "cell_repertoire", "TEXT", [](auto& self) { return self.repertoire(); }, Column::kHidden),
            gives("alpha_cdr3", "TEXT", [](auto& self) { return self.cdr3(Chain::kAlpha); }, Column::kHidden)};
  }

  [[nodiscard]] std::optional<int64_t> row_key() const override { return row_->id; }

 private:
  [[nodiscard]] uint32_t item() const { return job_->set().item_of(row_->row); }

  [[nodiscard]] std::optional<std::string_view> cdr3(Chain::Side side) const {
    const PairedCells* cells = job_->set().cells();
    if (cells == nullptr && side == Chain::kAlpha) return std::nullopt;
    return job_->chains().cdr3(cells != nullptr ? cells->first_chain(item(), side) : item());
  }

  [[nodiscard]] std::optional<std::string_view> repertoire() const {
    return repertoire_name(*job_, job_->set().all_rows()[row_->row].repertoire);
  }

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

  std::optional<ReceptorJob> job_;
  std::vector<ClusteredRow> rows_;
  std::vector<ClusteredRow> by_cluster_;  // made at first need
  std::vector<uint32_t> sizes_;
  std::span<const ClusteredRow> rest_;
  const ClusteredRow* row_ = nullptr;
};

// In order of name. Between two sets, `a` is of the first and `b` of the second.
class OverlapCursor final : public FunctionCursor<OverlapCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  void start(const Call& call) override {
    constexpr std::array<std::string_view, 8> kMeasures{"product", "pairs",   "min",           "max",
                                                        "mean",    "jaccard", "morisita_horn", "set_jaccard"};
    measure_ = static_cast<OverlapMeasure>(choose("measure", call["measure"], kMeasures));
    if (measure_ >= OverlapMeasure::kJaccard && nearness_of(call).max_distance != 0)
      throw InputError("jaccard, set_jaccard and morisita_horn need a distance of 0");
    given_ = 0;
    if (!load_if_new(call, [&] { job_.emplace(*connection_, call); })) return;
    matrix_ = job_->run([&](NeighbourJob& job) { return overlap_matrix(job, measure_); });
    const auto& repertoires = job_->set().repertoires();
    repertoires_ = {};
    for (uint32_t number = 0; number < repertoires.size(); ++number)
      repertoires_[repertoires[number].set_index].push_back(number);
    if (!job_->set().two_sets()) repertoires_[1] = repertoires_[0];
    for (auto& numbers : repertoires_)
      std::ranges::sort(numbers, {}, [&](uint32_t number) -> const auto& { return repertoires[number].name; });
  }

  bool next() override { return given_++ < repertoires_[0].size() * repertoires_[1].size(); }

  // Gives the score, whose type depends on the measure.
  void column(int column, Result result) override {
    if (column > 2) return;
    const long double score = matrix_[a() * job_->set().repertoires().size() + b()];
    const bool whole = measure_ < OverlapMeasure::kMean && score < 0x1p63;
    whole ? result.set(static_cast<int64_t>(score)) : result.set(static_cast<double>(score));
  }

  static std::vector<Column> columns() {
    return {gives("a", "TEXT", [](auto& self) { return repertoire_name(*self.job_, self.a()); }),
            gives("b", "TEXT", [](auto& self) { return repertoire_name(*self.job_, self.b()); }),
            {"score", ""}};
  }

 private:
  [[nodiscard]] uint32_t a() const { return repertoires_[0][(given_ - 1) / repertoires_[1].size()]; }
  [[nodiscard]] uint32_t b() const { return repertoires_[1][(given_ - 1) % repertoires_[1].size()]; }

  std::optional<ReceptorJob> job_;
  OverlapMeasure measure_ = OverlapMeasure::kProduct;
  std::vector<long double> matrix_;
  std::array<std::vector<uint32_t>, 2> repertoires_;  // those that `a` and `b` run through
  size_t given_ = 0;
};

Listing list_pair_counts(Connection& connection, const Call& call) {
  ReceptorJob job(connection, call);
  const auto counts = job.run(count_pairs);
  Listing rows;
  for (int64_t distance = 0; distance <= job.set().nearness().max_distance; ++distance)
    rows.push_back({distance, static_cast<int64_t>(counts.at(distance))});
  return rows;
}

// Adds a function of tables, and its twin for files. Arguments may be given by position, so their order is fixed.
void add_twins(Registry& registry, Relation of_tables, std::string_view name, std::string_view example) {
  // A hidden result would take a position too, so those go last.
  const auto first_hidden = std::ranges::find(of_tables.columns, Column::kHidden, &Column::role);
  std::vector<Column> last(first_hidden, of_tables.columns.end());
  of_tables.columns.erase(first_hidden, of_tables.columns.end());
  Relation of_files{
      name, example, of_tables.columns, /*direct_only=*/true, of_tables.make_cursor, of_tables.gives_order};
  of_tables.columns.push_back({"collection", "TEXT", Column::kRequired});
  of_files.columns.push_back({"source", "TEXT", Column::kRequiredList});
  for (std::vector<Column>* columns : {&of_tables.columns, &of_files.columns}) {
    columns->push_back({"max_distance", "INTEGER", Column::kRequired});
    if (!name.ends_with("clusters")) columns->push_back({"other", "TEXT", Column::kOptional});
    columns->insert(columns->end(), {{"metric", "TEXT", Column::kOptional}, {"genes", "TEXT", Column::kOptional}});
    if (columns == &of_files.columns) columns->push_back({"name_from", "TEXT", Column::kOptional});
    if (name.ends_with("overlap")) columns->push_back({"measure", "TEXT", Column::kOptional});
  }
  of_files.columns = RepertoireSource::with_options(std::move(of_files.columns));
  for (std::vector<Column>* columns : {&of_tables.columns, &of_files.columns}) {
    for (const char* option : {"chains", "germline", "organism", "among"})
      columns->push_back({option, "TEXT", Column::kOptional});
    if (!name.ends_with("clusters")) columns->push_back({"other_among", "TEXT", Column::kOptional});
    columns->insert(columns->end(), last.begin(), last.end());
  }
  registry.relations.insert(registry.relations.end(), {of_tables, of_files});
}

}  // namespace

void add_receptor_sets(Registry& registry) {
  const auto connection = registry.connection;
  add_twins(registry,
            {.name = "receptor_pairs",
             .example = "SELECT a_id, b_id, distance FROM receptor_pairs('tcr', 1)",
             .columns = ReceptorPairsCursor::columns(),
             .make_cursor = ReceptorPairsCursor::maker(connection),
             .gives_order = ReceptorPairsCursor::gives_order},
            "repertoire_pairs", "SELECT a_cdr3, b_cdr3, distance FROM repertoire_pairs('examples/repertoires', 1)");
  add_twins(registry,
            {.name = "receptor_pair_counts",
             .example = "SELECT distance, pairs FROM receptor_pair_counts('tcr', 2)",
             .columns = {{"distance", "INTEGER"}, {"pairs", "INTEGER"}},
             .make_cursor = listing_cursor([=](const Call& call) { return list_pair_counts(*connection, call); })},
            "repertoire_pair_counts", "SELECT distance, pairs FROM repertoire_pair_counts('examples/repertoires', 2)");
  add_twins(registry,
            {.name = "receptor_clusters",
             .example = "SELECT id, cluster, size FROM receptor_clusters('tcr', 1)",
             .columns = ReceptorClustersCursor::columns(),
             .make_cursor = ReceptorClustersCursor::maker(connection)},
            "repertoire_clusters", "SELECT cdr3, cluster, size FROM repertoire_clusters('examples/repertoires', 1)");
  add_twins(registry,
            {.name = "receptor_overlap",
             .example = "SELECT a, b, score FROM receptor_overlap('tcr', 1)",
             .columns = OverlapCursor::columns(),
             .make_cursor = OverlapCursor::maker(connection)},
            "repertoire_overlap", "SELECT a, b, score FROM repertoire_overlap('examples/repertoires', 1)");
}

}  // namespace kindb::sql
