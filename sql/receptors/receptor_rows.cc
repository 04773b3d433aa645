// INSERT INTO tcr(repertoire, cdr3, v, j, count, locus, cell, extra) SELECT * FROM repertoire_files('samples/');
// SELECT id, cdr3, distance FROM receptor_search('tcr', 'CASSLGQAYEQYF', 1);
#include "sql/connection/registry.h"
#include "sql/receptors/job.h"
#include "sql/receptors/repertoire_source.h"
#include "sql/receptors/table.h"

namespace kindb::sql {
namespace {

class RepertoireFilesCursor final : public Cursor {
 public:
  explicit RepertoireFilesCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void start(const Call& call) override { source_.emplace(*connection_, call, "source"); }
  bool next() override {
    row_ = source_->next();
    if (row_ == nullptr) source_->report_side_files();
    return row_ != nullptr;
  }

  void column(int column, Result result) override {
    const auto give = [&](std::string_view text) {
      if (!text.empty()) result.set(text);
    };
    switch (column + 1) {
      case ReceptorTable::kRepertoire:
        return give(row_->repertoire);
      case ReceptorTable::kCdr3:
        return give(row_->cdr3);
      case ReceptorTable::kV:
        return give(row_->v);
      case ReceptorTable::kJ:
        return give(row_->j);
      case ReceptorTable::kCount:
        return result.set(row_->count);
      case ReceptorTable::kLocus:
        return give(row_->locus);
      case ReceptorTable::kCell:
        return give(source_->reader().cell());
      case ReceptorTable::kExtra:
        return give(source_->reader().annotations());
      case ReceptorTable::kColumnCount + 2:  // after the arguments
        return give(source_->path());
      default:
        return;
    }
  }

 private:
  std::shared_ptr<Connection> connection_;
  std::optional<RepertoireSource> source_;
  const Receptor* row_ = nullptr;
};

class ReceptorSearchCursor final : public Cursor {
 public:
  explicit ReceptorSearchCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void start(const Call& call) override {
    const auto started = std::chrono::steady_clock::now();
    const Nearness nearness = nearness_of(call);
    if ((nearness.genes != Genes::kIgnore && call["query_v"].is_null()) ||
        (nearness.genes == Genes::kVj && call["query_j"].is_null()))
      throw InputError("genes can match only if the query's are given, as query_v and query_j");
    std::string cdr3;
    fold_cdr3(call["query"].text(), cdr3);
    if (!table_ || call["collection"].text() != table_name_) {
      table_.emplace(*connection_, table_name_ = call["collection"].text());
      row_ = connection_->db().prepare(ReceptorTable::kSelectRows + (*table_)->rows_table() + " WHERE id = ?");
    }
    hits_ = (*table_)->search(
        {{}, cdr3, call["query_v"].text(), call["query_j"].text(), stored_locus(call["query_locus"].text())}, nearness);
    given_ = 0;
    connection_->report_run(/*on_gpu=*/false, "index", hits_.size(), started);
  }

  bool next() override {
    while (given_ < hits_.size()) {
      if (row_.with(hits_[given_++].id).step()) return true;
    }
    return false;
  }

  void column(int column, Result result) override {
    if (column < ReceptorTable::kColumnCount) result.set(row_[column]);
    if (column == ReceptorTable::kColumnCount) result.set(hits_[given_ - 1].distance);
  }

 private:
  std::shared_ptr<Connection> connection_;
  std::string table_name_;
  std::optional<Open<ReceptorTable>> table_;
  Statement row_;
  std::vector<ReceptorTable::Hit> hits_;
  size_t given_ = 0;
};

}  // namespace

void add_receptor_rows(Registry& registry) {
  const auto connection = registry.connection;
  std::vector<Column> files = ReceptorTable::own_columns(), hits = files;
  files.insert(files.end(), {{"source", "TEXT", Column::kRequiredList},
                             {"name_from", "TEXT", Column::kOptional},
                             {"file", "TEXT", Column::kHidden}});
  registry.relations.push_back(
      {.name = "repertoire_files",
       .example = "SELECT * FROM repertoire_files('examples/repertoires')",
       .columns = RepertoireSource::with_options(std::move(files)),
       .direct_only = true,
       .make_cursor = [connection] { return std::make_unique<RepertoireFilesCursor>(connection); }});
  hits.insert(hits.begin(), {"id", "INTEGER"});
  hits.insert(hits.end(), {{"distance", "INTEGER"},
                           {"collection", "TEXT", Column::kRequired},
                           {"query", "TEXT", Column::kRequired},
                           {"max_distance", "INTEGER", Column::kRequired},
                           {"metric", "TEXT", Column::kOptional},
                           {"genes", "TEXT", Column::kOptional},
                           {"query_v", "TEXT", Column::kOptional},
                           {"query_j", "TEXT", Column::kOptional},
                           {"query_locus", "TEXT", Column::kOptional}});
  registry.relations.push_back(
      {.name = "receptor_search",
       .example = "SELECT id, cdr3, distance FROM receptor_search('tcr', 'CASSLGQAYEQYF', 1)",
       .columns = std::move(hits),
       .make_cursor = [connection] { return std::make_unique<ReceptorSearchCursor>(connection); }});
}

}  // namespace kindb::sql
