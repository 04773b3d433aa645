#include "shell/verbs/alignment_cost.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "engine/align/genome_files.h"
#include "engine/core/words.h"
#include "engine/runtime/costs.h"
#include "shell/verbs/verb.h"
#include "sql/genomes/stored_sequences.h"

namespace kindb::shell {
namespace {

constexpr int64_t kSampledGenomes = 100;

std::string in_words(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} seconds", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} minutes", seconds / 60) : fmt::format("{:.1f} hours", seconds / 3600);
}

}  // namespace

AlignmentCost estimate_alignment(Session& session, const std::string& table, const std::string& conditions,
                                 double negligible) {
  sql::Connection& connection = *session.registry().connection;
  const std::string genomes = sql::resolve_table(connection, table);
  const int64_t count = session.db().value("SELECT count(*) FROM " + genomes).integer();
  // An odd step does not fall in with the shards of `pairs`.
  sql::Statement sample = session.db().prepare(
      fmt::format("SELECT id, path, bases FROM {0} WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER () AS n "
                  "FROM {0}) WHERE n % {1} = 0)",
                  genomes, count / kSampledGenomes | 1));
  const sql::OpenGenomes opened(connection, table);
  sql::StoredSequences stored(*opened);
  align::GenomeFiles files(Recipe(), 0);
  std::vector<int64_t> ids;
  double sampled = 0;
  double bases = 0;
  for (; sample.step(); ++sampled) {
    if (!stored.has(sample[0].integer()) && !files.is_assembly(std::string(sample[1].text()), {})) continue;
    ids.push_back(sample[0].integer());
    bases += sample[2].real();
  }
  if (ids.empty()) return {};
  const auto cost_of = [&](double pairs) {
    const double read = std::min(static_cast<double>(count), 2 * pairs);
    return AlignmentCost{
        pairs, bases / static_cast<double>(ids.size()) * (read * costs::kBaseSeeded + pairs * costs::kBaseAligned)};
  };
  if (cost_of(static_cast<double>(count) * static_cast<double>(count) / 2).core_seconds < negligible) return {};
  const double found =
      session.db()
          .value(fmt::format("SELECT count(*) FROM genome_pairs WHERE collection = {} AND query_id IN ({}){}",
                             sql::quote_text(table), fmt::join(ids, ", "), conditions))
          .real();
  static_cast<void>(connection.take_warnings());  // the job itself gives them again
  return cost_of(found * static_cast<double>(count) / sampled);
}

void announce_alignment(Session& session, const std::string& table, const std::string& conditions) {
  constexpr double kLongSeconds = 15;
  const int threads = session.registry().connection->settings().threads;
  const AlignmentCost cost = estimate_alignment(session, table, conditions, kLongSeconds * threads);
  if (cost.core_seconds < kLongSeconds * threads) return;
  tell(fmt::format("aligning about {:.0f} pairs, which may take {} on {}; --sketch-only gives estimates at once",
                   cost.pairs, in_words(cost.core_seconds / threads), counted(threads, "thread")));
}

}  // namespace kindb::shell
