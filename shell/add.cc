// kindb add refs.kindb genomes/
#include <fmt/format.h>

#include "shell/progress.h"
#include "shell/verb.h"

namespace kindb::shell {
namespace {

using Clock = std::chrono::steady_clock;

// Options that disagree with an existing table are an error, not something to ignore.
void create_table(Session& session, const Given& given, const std::string& table) {
  std::vector<std::string> options;
  for (const char* name : {"like", "k", "buckets", "exponent", "hash", "seed", "index"}) {
    if (given.has(name)) options.push_back(fmt::format("{}={}", name, sql::quote_text(given.text(name))));
  }
  const bool existed =
      !session.db().value("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", table).is_null();
  if (!existed) {
    return session.query(fmt::format("CREATE VIRTUAL TABLE IF NOT EXISTS {} USING genomes({})", sql::quote_name(table),
                                     fmt::join(options, ", ")));
  }
  for (const char* name : {"k", "buckets", "exponent", "hash", "seed", "index"}) {
    if (!given.has(name)) continue;
    const sql::OwnedValue has = session.db().value(
        fmt::format("SELECT value FROM {} WHERE name = ?", sql::quote_name(table + "_config")), std::string_view(name));
    if (has.text() != sql::lower_case(given.text(name))) {
      throw InputError(fmt::format("table {} has {}={}, not {}; leave --{} out, or start another table with --table",
                                   table, name, has.text(), given.text(name), name));
    }
  }
}

// Each batch is a transaction, sized to take a few seconds, so a killed job loses little and a rerun resumes.
void add_genomes(Session& session, const Given& given) {
  constexpr double kBatchSeconds = 10;
  constexpr int64_t kFirstBatch = 256, kLargestBatch = 65535;
  const std::string table = choose_table(session, given, "genomes"), reading = given.conditions({"name-from"});
  const bool replace = given.has("replace");
  create_table(session, given, table);
  session.query("DROP TABLE IF EXISTS temp.kindb_files");
  session.query(
      fmt::format("CREATE TEMP TABLE kindb_files AS SELECT file, bytes, known FROM source_files WHERE source IN ({}) "
                  "AND collection = {}{}",
                  given.quoted("sources"), sql::quote_text(table), reading));
  const int64_t files = session.value("SELECT count(*) FROM kindb_files").integer();
  Progress progress(session.value("SELECT total(bytes) FROM kindb_files WHERE NOT known").real());
  int64_t added = 0;
  for (int64_t done = 0, batch = kFirstBatch; done < files;) {
    const std::string chosen =
        fmt::format("FROM kindb_files WHERE rowid > {} AND rowid <= {} AND NOT known", done, done + batch);
    const auto started = Clock::now();
    session.query(fmt::format(
        "INSERT{} INTO {}(name, path, sketch, file_stamp) SELECT name, path, sketch, file_stamp FROM sketch_files "
        "WHERE source IN (SELECT file {}) AND collection = {} AND skip_known = {}{}",
        replace ? " OR REPLACE" : "", sql::quote_name(table), chosen, sql::quote_text(table), replace ? 0 : 1,
        reading));
    added += session.db().value("SELECT changes()").integer();
    progress.advance(session.db().value("SELECT total(bytes) " + chosen).real());
    done += batch;
    const double scale = kBatchSeconds / std::chrono::duration<double>(Clock::now() - started).count();
    batch = std::clamp<int64_t>(static_cast<int64_t>(static_cast<double>(batch) * std::min(scale, 16.0)), 16,
                                kLargestBatch);
  }
  session.query("DROP TABLE temp.kindb_files");
  progress.finish();
  tell(fmt::format("added {} {} to {}{}", added, added == 1 ? "genome" : "genomes", table,
                   added < files ? fmt::format("; {} already there", files - added) : ""));
}

}  // namespace

Verb add_verb() {
  return {.name = "add",
          .summary = "Sketch genomes into a catalogue, creating it if need be. Run it again to resume",
          .example = "kindb add refs.kindb genomes/",
          .parameters = {{"sources", Parameter::kPositionals, "Files, directories, globs, - or @list.txt"},
                         {"table", Parameter::kOption, "The table (default: the only one, or `genomes`)"},
                         {"name-from", Parameter::kOption, "Name each genome by its file (default), folder or path"},
                         {"replace", Parameter::kFlag, "Replace genomes whose files have changed"},
                         {"k", Parameter::kOption, "For a new table: k-mer length, 1 to 31 (default 25)"},
                         {"buckets", Parameter::kOption, "For a new table: 256 to 8192 (default 2048)"},
                         {"exponent", Parameter::kOption, "For a new table: 5 (default) or 6"},
                         {"hash", Parameter::kOption, "For a new table: splitmix (default) or bbtools"},
                         {"seed", Parameter::kOption, "For a new table: the hash's seed"},
                         {"index", Parameter::kOption, "For a new table: auto (default), dense, sparse or none"},
                         {"like", Parameter::kOption, "For a new table: copy the options of this table"}},
          .run = add_genomes,
          .creates_catalogue = true};
}

}  // namespace kindb::shell
