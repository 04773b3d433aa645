// SELECT name, cluster, representative, ani FROM genome_clusters('refs', 0.95);
#include "engine/results/clusters.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/simd/compare.h"
#include "sql/connection/arguments.h"
#include "sql/connection/registry.h"
#include "sql/genomes/pair_job.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;
constexpr std::array kMethods{"greedy"sv, "single"sv};
constexpr double kDefaultSizeRatio = 0.5;

struct Genome {
  std::string name;
  int64_t bases = 0;
  int64_t kmers = 0;
  double score = -HUGE_VAL;
  uint32_t representative = 0;
  uint32_t cluster = 0;
};

struct ClusterOf {
  std::span<const Genome> genomes;
  int64_t operator()(uint32_t row) const { return genomes[row].cluster; }
};

class ClusterCursor final : public Cursor {
 public:
  enum Number : uint8_t { kId, kName, kCluster, kRepresentative, kAni };

  explicit ClusterCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void start(const Call& call) override {
    const auto running = connection_->enter();
    if (std::string arguments = call.fingerprint(); arguments != arguments_ || !side_->is_current()) {
      arguments_.reset();
      compute(call);
      arguments_ = std::move(arguments);
    }
    chosen_.reset();
    for (const Constraint& constraint : call.constraints) {
      std::optional<Ordinals> rows = matching(constraint);
      if (rows && (!chosen_ || rows->size() < chosen_->size())) chosen_ = std::move(rows);
    }
    read_ = 0;
  }

  bool next() override {
    if (read_ == (chosen_ ? chosen_->size() : genomes_.size())) return false;
    row_ = chosen_ ? (*chosen_)[read_] : read_;
    ++read_;
    return true;
  }

  void column(int column, Result result) override {
    const Genome& genome = genomes_[row_];
    switch (column) {
      case kId:
        return result.set(side_->ids()[row_]);
      case kName:
        return result.set(genome.name);
      case kCluster:
        return result.set(genome.cluster);
      case kRepresentative:
        return result.set(genomes_[genome.representative].name);
      case kAni:
        return result.set(ani_to_representative());
      default:
        return;
    }
  }

  [[nodiscard]] std::optional<int64_t> row_key() const override { return row_; }

 private:
  std::optional<Ordinals> matching(const Constraint& constraint) {
    if (constraint.column == kId) return side_->matching_id(constraint);
    if (constraint.column == kName) return side_->matching_name(constraint);
    if (constraint.comparison != Constraint::kEqual) return std::nullopt;
    std::set<int64_t> clusters;
    if (constraint.column == kCluster) {
      for (const Value& value : constraint.values) clusters.insert(value.as_whole_number().value_or(0));
    } else {
      for (const uint32_t row : side_->matching_name(constraint).value_or(Ordinals())) {
        if (genomes_[row].representative == row) clusters.insert(genomes_[row].cluster);
      }
    }
    Ordinals members;
    for (const int64_t number : clusters)
      std::ranges::copy(std::ranges::equal_range(by_cluster_, number, {}, ClusterOf{genomes_}),
                        std::back_inserter(members));
    std::ranges::sort(members);
    return members;
  }

  [[nodiscard]] std::optional<double> ani_to_representative() const {
    const RowSet& rows = *side_->rows();
    const uint32_t representative = genomes_[row_].representative;
    if (representative == row_) return 1;
    return Identity(rows.params())
        .ani(simd::compare_pair(rows.row(row_), rows.row(representative), rows.params().buckets));
  }

  void compute(const Call& call) {
    const ClusterRule rule{.min_ani = fraction_of("min_ani", call["min_ani"]),
                           .min_size_ratio = call["min_size_ratio"].is_null()
                                                 ? kDefaultSizeRatio
                                                 : fraction_of("min_size_ratio", call["min_size_ratio"]),
                           .single_linkage = choose("method", call["method"], kMethods) == 1};
    side_.emplace(*connection_, call["collection"].text(), call["among"]);
    read_genomes();
    if (!call["priority"].is_null()) read_scores(call["priority"].text());
    // Imported sketches may not know their bases. Names break ties, so that the order of insertion does not.
    Ordinals order = ordinals_in({0, side_->rows()->size()});
    std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
      const Genome &x = genomes_[a], &y = genomes_[b];
      return std::tie(y.score, y.bases, y.kmers, x.name) < std::tie(x.score, x.bases, x.kmers, y.name);
    });
    std::vector<int64_t> sizes;
    for (const uint32_t row : order) sizes.push_back(genomes_[row].kmers);
    SearchSeries searches(*connection_);
    const Ordinals representatives = cluster(*side_->rows()->subset(order), sizes, rule, std::ref(searches));
    uint32_t clusters = 0;
    for (size_t at = 0; at < order.size(); ++at) {
      genomes_[order[at]].representative = order[representatives[at]];
      if (representatives[at] == at) genomes_[order[at]].cluster = ++clusters;
    }
    for (Genome& genome : genomes_) genome.cluster = genomes_[genome.representative].cluster;
    by_cluster_ = std::move(order);
    std::ranges::sort(by_cluster_, {}, ClusterOf{genomes_});
  }

  void read_genomes() {
    GenomeTable& table = *side_->table();
    genomes_.clear();
    const auto keep = [&](const Statement& row) {
      if (std::ranges::binary_search(side_->ids(), row[3].integer()))
        genomes_.push_back({std::string(row[0].text()), row[1].integer(), row[2].integer()});
    };
    table.sql().for_each("SELECT name, bases, kmers, id FROM " + table.rows_table() + " ORDER BY id", keep);
    if (genomes_.size() != side_->ids().size())
      table.catalogue().throw_damaged("a table's rows do not match its stored records");
  }

  void read_scores(std::string_view priority) {
    const Database db = connection_->db();
    const std::string source = resolve_table(*connection_, priority);
    if (const auto columns = columns_of(db, source); !columns.contains("name") || !columns.contains("score")) {
      throw InputError(fmt::format("{} needs columns called `name` and `score`", priority));
    }
    const auto keep = [&](uint32_t ordinal, const Statement& row) {
      if (row[1].text().empty()) return;
      const std::optional<double> score = row[1].as_number();
      if (!score) reject(fmt::format("the score of {} in {}", row[0].text(), priority), row[1].text(), "a number");
      genomes_[ordinal].score = std::max(genomes_[ordinal].score, *score);
    };
    side_->for_each_listed(priority, db.prepare("SELECT name AS name, score FROM " + source), keep);
  }

  std::shared_ptr<Connection> connection_;
  std::optional<std::string> arguments_;
  std::optional<Side> side_;
  std::vector<Genome> genomes_;
  Ordinals by_cluster_;
  std::optional<Ordinals> chosen_;
  size_t read_ = 0;
  uint32_t row_ = 0;
};

}  // namespace

void add_clusters(Registry& registry) {
  registry.relations.push_back(
      {.name = "genome_clusters",
       .example = "SELECT name, cluster, representative, ani FROM genome_clusters('refs', 0.95)",
       .columns = {{"id", "INTEGER", Column::kIdentity},
                   {"name", "TEXT", Column::kIdentity},
                   {"cluster", "INTEGER", Column::kIdentity},
                   {"representative", "TEXT", Column::kIdentity},
                   {"ani", "REAL"},
                   {"collection", "TEXT", Column::kRequired},
                   {"min_ani", "REAL", Column::kRequired},
                   {"method", "TEXT", Column::kOptional},
                   {"min_size_ratio", "REAL", Column::kOptional},
                   {"priority", "TEXT", Column::kOptional},
                   {"among", "TEXT", Column::kOptional}},
       .make_cursor = [connection = registry.connection] { return std::make_unique<ClusterCursor>(connection); }});
}

}  // namespace kindb::sql
