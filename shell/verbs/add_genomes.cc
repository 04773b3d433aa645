// kindb add refs.kindb genomes/
#include <fmt/format.h>

#include "engine/ranks/team.h"
#include "shell/session/progress.h"
#include "shell/verbs/add.h"

namespace kindb::shell {
namespace {

using Clock = std::chrono::steady_clock;

class Adder {
 public:
  Adder(Session& session, const Given& given)
      : session_(session),
        given_(given),
        table_(choose_table(session, given, "genomes")),
        reading_(given.conditions({"name-from", "per-record", "paired", "min-count", "keep-going"})) {}

  void run() {
    static_cast<void>(session_.take_files_skipped());
    const bool exists = has_table(session_, table_);
    session_.query("DROP TABLE IF EXISTS temp.kindb_files");
    session_.query(
        fmt::format("CREATE TEMP TABLE kindb_files AS SELECT file, mate, bytes, known, sketches FROM source_files "
                    "WHERE source IN ({}){}{}",
                    given_.quoted("sources"), exists ? " AND collection = " + sql::quote_text(table_) : "", reading_));
    exists ? require_same_options() : create_table();
    add_in_batches();
    const int64_t known = session_.db().value("SELECT count(*) FROM kindb_files WHERE known").integer();
    session_.query("DROP TABLE temp.kindb_files");
    tell(fmt::format("added {} to {}{}", counted(added_, "genome"), table_,
                     known != 0 ? fmt::format("; {} already there", counted(known, "file")) : ""));
    if (const size_t bad = session_.take_files_skipped(); bad != 0)
      throw InputError(fmt::format("{} could not be added", counted(bad, "file")));
  }

 private:
  // A table for another tool's sketches takes their parameters.
  void create_table() {
    std::vector<std::string> options;
    const sql::OwnedValue sketches = session_.db().value("SELECT file FROM kindb_files WHERE sketches NOT NULL");
    if (!sketches.is_null() && !given_.has("like")) options.push_back("like=" + sql::quote_text(sketches.text()));
    for (const char* name : {"like", "k", "buckets", "exponent", "hash", "seed", "blacklist", "index"}) {
      if (given_.has(name)) options.push_back(fmt::format("{}={}", name, sql::quote_text(given_.text(name))));
    }
    session_.query(fmt::format("CREATE VIRTUAL TABLE IF NOT EXISTS {} USING genomes({})", sql::quote_name(table_),
                               fmt::join(options, ", ")));
  }

  // Options that disagree with an existing table are an error, not something to ignore.
  void require_same_options() {
    std::string options = "like=" + sql::quote_text(given_.text("like", table_));
    for (const char* name : {"k", "buckets", "exponent", "hash", "seed", "blacklist", "index"}) {
      if (given_.has(name)) options += fmt::format(", {}={}", name, sql::quote_text(given_.text(name)));
    }
    if (options.find(',') == std::string::npos && !given_.has("like")) return;
    session_.db().execute(
        "DROP TABLE IF EXISTS temp.kindb_asked; CREATE VIRTUAL TABLE temp.kindb_asked USING genomes(" + options + ')');
    const sql::OwnedValue difference = session_.db().value(fmt::format(
        "SELECT name || '=' || coalesce(has.value, 'none') || ', not ' || asked.value FROM temp.kindb_asked_config "
        "asked LEFT JOIN {} has USING (name) "
        "WHERE has.value IS NOT asked.value AND name NOT IN ('collection', 'blacklist_name', 'blacklist_kmers')",
        sql::quote_name(table_ + "_config")));
    session_.db().execute("DROP TABLE temp.kindb_asked");
    if (!difference.is_null())
      throw InputError(fmt::format("table {} has {}; leave that option out, or start another table with --table",
                                   table_, difference.text()));
  }

  // Each batch is a transaction of about a quarter of a minute, so a killed job loses little, and a rerun resumes.
  void add_in_batches() {
    constexpr double kBatchSeconds = 15, kFirstBytesACore = 2e9;
    constexpr size_t kMostFiles = 65535;
    // A plain byte takes a quarter of the time of a compressed one.
    std::vector<double> bytes;
    for (sql::Statement rows = session_.db().prepare("SELECT bytes * (NOT known) / iif(file LIKE '%z' OR file LIKE "
                                                     "'%.zst' OR file LIKE '%.bz2', 1, 4) FROM kindb_files");
         rows.step();)
      bytes.push_back(rows[0].real());
    const Progress progress(session_,
                            session_.db().value("SELECT total(bytes) FROM kindb_files WHERE NOT known").real());
    const Settings& settings = session_.registry().connection->settings();
    const size_t ranks = settings.team != nullptr ? settings.team->size() : 1;
    double wanted = kFirstBytesACore * settings.threads * static_cast<double>(ranks);
    for (size_t first = 0, end = 0; first < bytes.size(); first = end) {
      double taken = 0;
      while (end < bytes.size() && end - first < kMostFiles && taken < wanted) taken += bytes[end++];
      const auto started = Clock::now();
      add_or_report(first, end);
      wanted =
          std::max(taken * kBatchSeconds / std::chrono::duration<double>(Clock::now() - started).count(), wanted / 8);
    }
  }

  // A file that fails after some of its records were given fails its batch, which is then halved.
  void add_or_report(size_t first, size_t end) {
    try {
      add_batch(first, end);
    } catch (const sql::SqlError& error) {
      if (!given_.has("keep-going") ||
          (error.code() != sql::SqlError::kError && error.code() != sql::SqlError::kConstraint))
        throw;
      if (end - first == 1) return session_.report_skipped(error.what());
      add_or_report(first, (first + end) / 2);
      add_or_report((first + end) / 2, end);
    }
  }

  void add_batch(size_t first, size_t end) {
    const std::string chosen =
        fmt::format("FROM kindb_files WHERE rowid > {} AND rowid <= {} AND NOT known", first, end);
    const auto from = [&](std::string_view more) {
      return fmt::format(
          "FROM sketch_files WHERE source IN (SELECT file {0}{1} UNION ALL SELECT mate {0}{1}) AND collection = {2}{3}",
          chosen, more, sql::quote_text(table_), reading_);
    };
    const bool replace = given_.has("replace");
    const auto transaction = session_.transaction();
    session_.query(
        fmt::format("INSERT{} INTO {}(name, path, sketch, file_stamp) SELECT name, path, sketch, file_stamp {}{}",
                    replace ? " OR REPLACE" : "", sql::quote_name(table_), from(""),
                    replace ? " AND skip_known = 1 AND changed = 1" : " AND skip_known = 1"));
    const int64_t inserted = session_.db().value("SELECT changes()").integer();
    if (!session_.db().value("SELECT 1 " + chosen + " AND sketches = 'a48'").is_null()) {
      const std::string taxonomy = sql::quote_name(table_ + "_taxonomy");
      session_.query(
          fmt::format("CREATE TABLE IF NOT EXISTS {}(name TEXT PRIMARY KEY, taxon INTEGER, lineage TEXT)", taxonomy));
      session_.db().execute(
          fmt::format("INSERT OR REPLACE INTO {} SELECT name, taxon, lineage {} AND coalesce(taxon, lineage) NOT NULL",
                      taxonomy, from(" AND sketches = 'a48'")));
      static_cast<void>(session_.registry().connection->take_warnings());  // the same as the first reading's
    }
    session_.commit();
    added_ += inserted;
  }

  Session& session_;
  const Given& given_;
  std::string table_;
  std::string reading_;
  int64_t added_ = 0;
};

}  // namespace

void add_to_genomes(Session& session, const Given& given) { Adder(session, given).run(); }

}  // namespace kindb::shell
