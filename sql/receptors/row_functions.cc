// INSERT INTO tcr(repertoire, cdr3, v, j, count, locus, cell, extra) SELECT * FROM repertoire_files('samples/');
// SELECT id, cdr3, distance FROM receptor_search('tcr', 'CASSLGQAYEQYF', 1);
#include "sql/connection/function_cursor.h"
#include "sql/receptors/job.h"
#include "sql/receptors/repertoire_source.h"
#include "sql/receptors/table.h"

namespace kindb::sql {
namespace {

template <class Text>
std::optional<Text> unless_empty(Text text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

class RepertoireFilesCursor final : public FunctionCursor<RepertoireFilesCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  void start(const Call& call) override { source_.emplace(*connection_, call, "source"); }
  bool next() override {
    row_ = source_->next();
    if (row_ == nullptr) source_->report_side_files();
    return row_ != nullptr;
  }

  static std::vector<Column> columns() {
    return RepertoireSource::with_options(
        {gives("repertoire", "TEXT", [](auto& self) { return unless_empty(self.row_->repertoire); }),
         gives("cdr3", "TEXT", [](auto& self) { return self.row_->cdr3; }),
         gives("v", "TEXT", [](auto& self) { return unless_empty(self.row_->v); }),
         gives("j", "TEXT", [](auto& self) { return unless_empty(self.row_->j); }),
         gives("count", "INTEGER", [](auto& self) { return self.row_->count; }),
         gives("locus", "TEXT", [](auto& self) { return unless_empty(self.row_->locus); }),
         gives("cell", "TEXT", [](auto& self) { return unless_empty(self.source_->reader().cell()); }),
         gives("extra", "TEXT", [](auto& self) { return unless_empty(self.source_->reader().annotations()); }),
         {"source", "TEXT", Column::kRequiredList},
         {"name_from", "TEXT", Column::kOptional},
         gives("file", "TEXT", [](auto& self) { return self.source_->path(); }, Column::kHidden)});
  }

 private:
  std::optional<RepertoireSource> source_;
  const Receptor* row_ = nullptr;
};

class ReceptorSearchCursor final : public FunctionCursor<ReceptorSearchCursor> {
 public:
  using FunctionCursor::FunctionCursor;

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
      row_ = connection_->db().prepare((*table_)->select_rows() + " WHERE id = ?");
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

  void column(int column, Result result) override { result.set(row_[column]); }

  static std::vector<Column> columns() {
    std::vector<Column> all{{"id", "INTEGER"}};
    for (const TableColumn& own : ReceptorTable::kColumns) all.push_back({own.column.name, own.column.type});
    all.push_back(gives("distance", "INTEGER", [](auto& self) { return self.hits_[self.given_ - 1].distance; }));
    all.insert(all.end(), {{"collection", "TEXT", Column::kRequired},
                           {"query", "TEXT", Column::kRequired},
                           {"max_distance", "INTEGER", Column::kRequired},
                           {"metric", "TEXT", Column::kOptional},
                           {"genes", "TEXT", Column::kOptional},
                           {"query_v", "TEXT", Column::kOptional},
                           {"query_j", "TEXT", Column::kOptional},
                           {"query_locus", "TEXT", Column::kOptional}});
    return all;
  }

 private:
  std::string table_name_;
  std::optional<Open<ReceptorTable>> table_;
  Statement row_;
  std::vector<ReceptorTable::Hit> hits_;
  size_t given_ = 0;
};

}  // namespace

void add_receptor_rows(Registry& registry) {
  registry.relations.push_back({.name = "repertoire_files",
                                .example = "SELECT * FROM repertoire_files('examples/repertoires')",
                                .columns = RepertoireFilesCursor::columns(),
                                .direct_only = true,
                                .make_cursor = RepertoireFilesCursor::maker(registry.connection)});
  registry.relations.push_back({.name = "receptor_search",
                                .example = "SELECT id, cdr3, distance FROM receptor_search('tcr', 'CASSLGQAYEQYF', 1)",
                                .columns = ReceptorSearchCursor::columns(),
                                .make_cursor = ReceptorSearchCursor::maker(registry.connection)});
}

}  // namespace kindb::sql
