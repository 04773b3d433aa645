#include "sql/receptors/job.h"

#include <algorithm>

#include "sql/connection/arguments.h"
#include "sql/receptors/repertoire_source.h"
#include "sql/receptors/table.h"

namespace kindb::sql {

Nearness nearness_of(const Call& call) {
  constexpr std::array<std::string_view, 2> kMetrics{"levenshtein", "hamming"};
  constexpr std::array<std::string_view, 3> kGenes{"ignore", "v", "vj"};
  return {static_cast<int>(integer_in("the distance", call["max_distance"], 0, kMostEdits)),
          static_cast<Metric>(choose("metric", call["metric"], kMetrics)),
          static_cast<Genes>(choose("genes", call["genes"], kGenes)),
          std::ranges::count(call.columns, "measure", &Column::name) != 0};
}

std::vector<Column> ReceptorJob::with_arguments(From from, std::vector<Column> columns, bool takes_other) {
  columns.push_back(from == From::kFiles ? Column{"source", "TEXT", Column::kRequiredList}
                                         : Column{"collection", "TEXT", Column::kRequired});
  columns.push_back({"max_distance", "INTEGER", Column::kRequired});
  if (takes_other) columns.push_back({"other", "TEXT", Column::kOptional});
  columns.insert(columns.end(), {{"metric", "TEXT", Column::kOptional}, {"genes", "TEXT", Column::kOptional}});
  if (from == From::kFiles) columns.push_back({"name_from", "TEXT", Column::kOptional});
  return columns;
}

ReceptorJob::ReceptorJob(Connection& connection, const Call& call, From from)
    : connection_(connection), runtime_(connection.runtime()), set_(nearness_of(call), !call["other"].is_null()) {
  // Both tables are read from one snapshot.
  std::vector<Open<ReceptorTable>> tables;
  BatchMemory memory(runtime_->settings().memory);
  for (int side = 0; side < (set_.two_sides() ? 2 : 1); ++side) {
    const char* argument = side == 1 ? "other" : from == From::kFiles ? "source" : "collection";
    if (from == From::kTables) {
      tables.emplace_back(connection, call[argument].text())->add_all_to(set_, side, memory);
    } else {
      RepertoireSource(connection, call, argument).add_all_to(set_, side, memory);
    }
  }
  memory.require_fit();
  run_polled(*runtime_, connection.poll(), [&](const std::stop_token& stop) { set_.finish(*runtime_, stop); });
  if (set_.lacks_genes()) connection.warn("genes must match, but no receptor has them");
  report({set_, *runtime_, {}, nullptr});
}

void ReceptorJob::report(const NeighbourJob& job) const {
  connection_.report_run(job.gpu != nullptr, "variants", job.compared, started_);
}

}  // namespace kindb::sql
