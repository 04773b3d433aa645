// SELECT genome_export('refs', 'refs.nwk', 'newick');  -- gives the number of pairs written
#include "engine/results/export.h"

#include <array>

#include "sql/arguments.h"
#include "sql/extension.h"
#include "sql/genomes/pair_job.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;

void export_table(Connection& connection, Arguments arguments, Result result) {
  constexpr std::array kFormats{"phylip"sv, "phylip-lower"sv, "npy"sv, "newick"sv, "counts"sv, "similarity"sv};
  const auto format = static_cast<ExportFormat>(choose("the format", arguments[2].text(), kFormats));
  const std::string path(arguments[1].text());
  connection.require_safe_to_overwrite(path);
  Side genomes(connection, arguments[0].text());
  SearchSeries searches(connection);
  ExportJob job{.rows = genomes.rows(),
                .ids = genomes.ids(),
                .name_of = [&](uint32_t ordinal) { return std::string(genomes.name(ordinal).value_or("")); },
                .format = format,
                .min_matches = std::nullopt,
                .memory = connection.settings().memory,
                .search = std::ref(searches),
                .poll = connection.poll()};
  if (!arguments[3].is_null()) job.min_matches = integer_in("min_matches", arguments[3], 0, kMaxBuckets);
  result.set(export_pairs(job, path));
}

}  // namespace

void add_export(Registry& registry) {
  registry.functions.push_back({"genome_export", "SELECT genome_export('refs', 'refs.nwk', 'newick')", 3, 4,
                                Function::kActs,
                                [connection = registry.connection](Arguments arguments, Result result) {
                                  export_table(*connection, arguments, result);
                                }});
}

}  // namespace kindb::sql
