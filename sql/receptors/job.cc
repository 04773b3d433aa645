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

ReceptorJob::ReceptorJob(Connection& connection, const Call& call)
    : connection_(connection), runtime_(connection.runtime()), set_(nearness_of(call), !call["other"].is_null()) {
  // Both tables are read from one snapshot.
  std::vector<Open<ReceptorTable>> tables;
  BatchMemory memory(runtime_->settings().memory);
  for (int set_index = 0; set_index < (set_.two_sets() ? 2 : 1); ++set_index) {
    if (!call["collection"].is_null()) {
      tables.emplace_back(connection, call[set_index == 0 ? "collection" : "other"].text())
          ->add_all_to(set_, set_index, memory);
    } else {
      RepertoireSource(connection, call, set_index == 0 ? "source" : "other").add_all_to(set_, set_index, memory);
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
