#include "sql/receptors/job.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "engine/core/words.h"
#include "engine/io/sources.h"
#include "sql/connection/arguments.h"
#include "sql/receptors/input.h"

namespace kindb::sql {
namespace {

void warn_of_lone_chains(Connection& connection, std::string_view input, const PairedCells& cells, int set_index,
                         size_t in_no_cell) {
  std::vector<std::string> left_out;
  if (const size_t partial = cells.partial_cells(set_index); partial != 0)
    left_out.push_back(fmt::format("{} with one chain", partial));
  if (in_no_cell != 0) left_out.push_back(counted(in_no_cell, "receptor") + " in no cell");
  if (left_out.empty()) return;
  const size_t whole = cells.whole_cells(set_index);
  connection.warn(fmt::format("{}: used {} with both chains, and left out {}", input, counted(whole, "cell"),
                              fmt::join(left_out, " and ")));
}

// Such as "3 receptors of cells and 5 receptors of vdjdb".
std::string count_without_loops(const ReceptorSet& chains, const std::deque<ReceptorInput>& inputs) {
  std::array<size_t, 2> rows{};
  for (uint32_t item = 0; item < chains.items(); ++item) {
    const Traits traits = chains.traits(item);
    if (chains.gene_costs().parts_of(traits).loops == 0) rows.at(traits.set_index) += chains.rows(item).size();
  }
  std::vector<std::string> parts;
  for (size_t set_index = 0; set_index < inputs.size(); ++set_index) {
    if (const size_t count = rows.at(set_index); count != 0)
      parts.push_back(fmt::format("{} of {}", counted(count, "receptor"), inputs[set_index].name()));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace

Nearness nearness_of(const Call& call) {
  constexpr std::array<std::string_view, 3> kMetrics{"levenshtein", "hamming", "tcrdist"};
  constexpr std::array<std::string_view, 3> kGenes{"ignore", "v", "vj"};
  const auto metric = static_cast<Metric>(choose("metric", call["metric"], kMetrics));
  const int64_t distance =
      metric == Metric::kTcrdist
          ? integer_in("a TCRdist", call["max_distance"], 0, kLargestTcrdist)
          : integer_in("unless the metric is tcrdist, the distance", call["max_distance"], 0, kMostEdits);
  return {static_cast<int>(distance), metric, static_cast<Genes>(choose("genes", call["genes"], kGenes)),
          std::ranges::count(call.columns, "measure", &Column::name) != 0};
}

void warn_of_germline(Connection& connection, const Pairing& pairing, std::string_view receptors) {
  if (pairing.lacked_alleles()) {
    connection.warn(
        "some V genes name no allele, so each gene's first allele in the germline is used; if an earlier kindb loaded "
        "them and dropped the alleles, `add --replace` restores those");
  }
  std::vector<std::string> genes(pairing.genes_not_in_germline().begin(), pairing.genes_not_in_germline().end());
  if (genes.empty()) return;
  if (genes[0].empty()) genes[0] = "no gene";
  connection.warn(fmt::format("{} cannot be compared, since the germline lacks their V genes: {}", receptors,
                              some_of(genes, /*most_shown=*/5)));
}

ReceptorJob::ReceptorJob(Connection& connection, const Call& call)
    : connection_(connection),
      runtime_(connection.runtime()),
      chains_(nearness_of(call), !call["other"].is_null(), germline_of(connection, call)) {
  constexpr std::array<std::string_view, 2> kChains{"single", "paired"};
  const bool paired = choose("chains", call["chains"], kChains) == 1;
  if (!chains_.two_sets() && !call["other_among"].is_null()) throw InputError("`other_among` needs an `other`");
  // Both tables are read from one snapshot.
  std::deque<ReceptorInput> inputs;
  std::array<size_t, 2> in_no_cell{};
  BatchMemory memory(runtime_->settings().memory);
  for (int set_index = 0; set_index < (chains_.two_sets() ? 2 : 1); ++set_index) {
    ReceptorInput& input = inputs.emplace_back(connection, call, set_index);
    if (paired) {
      in_no_cell.at(set_index) = input.add_cells_to(chains_, cell_names_.at(set_index), memory);
    } else {
      input.add_all_to(chains_, memory);
    }
  }
  memory.require_fit();
  run_polled(*runtime_, connection.poll(), [&](const std::stop_token& stop) {
    chains_.finish(*runtime_, stop);
    if (paired) cells_.emplace(chains_, cell_names_);
  });
  if (chains_.lacks_genes()) connection.warn("genes must match, but no receptor has them");
  if (chains_.pairing().needs_alleles())
    warn_of_germline(connection, chains_.pairing(), count_without_loops(chains_, inputs));
  for (int set_index = 0; cells_ && set_index < std::ssize(inputs); ++set_index)
    warn_of_lone_chains(connection, inputs[set_index].name(), *cells_, set_index, in_no_cell.at(set_index));
  report({set(), *runtime_, {}, nullptr});
}

std::optional<std::string_view> ReceptorJob::cell(uint32_t item, int64_t id) const {
  if (!cells_) return std::nullopt;
  return cell_names_.at(set().traits(item).set_index).name_of(id);
}

void ReceptorJob::report(const NeighbourJob& job) const {
  const char* route = chains_.nearness().metric == Metric::kTcrdist ? "blocks" : "variants";
  connection_.report_run(job.gpu != nullptr, route, job.compared, started_);
}

}  // namespace kindb::sql
