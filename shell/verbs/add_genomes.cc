// kindb add refs.kindb genomes/
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "engine/core/words.h"
#include "engine/io/compress.h"
#include "engine/ranks/team.h"
#include "engine/runtime/costs.h"
#include "shell/verbs/add.h"
#include "sql/genomes/file_source.h"
#include "sql/genomes/taxonomy.h"

namespace kindb::shell {
namespace {

class GenomeAdder final : public Adder {
 public:
  using Adder::Adder;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::array kOptions{"like", "k", "buckets", "exponent", "hash", "seed", "blacklist", "index"};

  std::string open_table() override {
    std::vector<std::string> options = table_options(kOptions);
    const bool exists = has_table(session_, name_);
    const auto sketches = std::ranges::find_if(files_, [&](const Sample& file) { return !exists && format_of(file); });
    // A table for another tool's sketches takes their parameters.
    if (sketches != files_.end() && !given_.has("like")) options.push_back("like=" + sql::quote_text(sketches->path));
    create_table("genomes", options);
    if (exists && !options.empty()) require_options(std::move(options));
    return sql::quote_name(name_ + "_rows");
  }

  // Options that disagree with an existing table are an error, not something to ignore.
  void require_options(std::vector<std::string> options) {
    if (!given_.has("like")) options.push_back("like=" + sql::quote_text(name_));
    session_.db().execute(
        fmt::format("CREATE VIRTUAL TABLE temp.kindb_asked USING genomes({})", fmt::join(options, ", ")));
    const sql::OwnedValue difference = session_.db().value(fmt::format(
        "SELECT name || '=' || coalesce(has.value, 'none') || ', not ' || asked.value FROM temp.kindb_asked_config "
        "asked LEFT JOIN {} has USING (name) "
        "WHERE has.value IS NOT asked.value AND name NOT IN ('collection', 'blacklist_name', 'blacklist_kmers')",
        sql::quote_name(name_ + "_config")));
    session_.db().execute("DROP TABLE temp.kindb_asked");
    if (!difference.is_null())
      throw InputError(fmt::format("table {} has {}; leave that option out, or start another table with --table", name_,
                                   difference.text()));
  }

  // About a quarter of a minute's work, at the last batch's pace.
  size_t batch_size(std::span<const Sample> files) override {
    constexpr double kBatchSeconds = 15, kFirstBytesACore = kBatchSeconds * costs::kGzipBytesSketched;
    const Settings& settings = session_.registry().connection->settings();
    const size_t ranks = settings.team != nullptr ? settings.team->size() : 1;
    const double seconds = std::chrono::duration<double>(Clock::now() - batch_started_).count();
    wanted_bytes_ = wanted_bytes_ == 0 ? kFirstBytesACore * settings.threads * static_cast<double>(ranks)
                                       : std::max(batch_bytes_ * kBatchSeconds / seconds, wanted_bytes_ / 8);
    batch_started_ = Clock::now();
    size_t size = 0;
    for (batch_bytes_ = 0; size < std::min<size_t>(files.size(), kMaxBlockRows) && batch_bytes_ < wanted_bytes_;
         ++size) {
      const bool plain = compression_by_suffix(files[size].path) == Compression::kNone;
      batch_bytes_ +=
          static_cast<double>(files[size].bytes) * (plain ? costs::kGzipBytesSketched / costs::kPlainBytesSketched : 1);
    }
    return size;
  }

  Added add(std::span<const Sample> files) override {
    const bool replace = given_.has("replace");
    insert_from({files.begin(), files.end()},
                fmt::format("INSERT{} INTO {}(name, path, sketch, file_stamp) SELECT name, path, sketch, file_stamp",
                            replace ? " OR REPLACE" : "", table_),
                fmt::format("skip_known = 1 AND update_moved = 1{}", replace ? " AND changed = 1" : ""));
    const auto rows = static_cast<size_t>(session_.db().value("SELECT changes()").integer());
    for (const Sample& file : files) {
      if (format_of(file) != "a48") continue;
      const std::string taxonomy = sql::quote_name(std::string(name_).append(sql::kTaxonomySuffix));
      session_.query(fmt::format("CREATE TABLE IF NOT EXISTS {}{}", taxonomy, sql::kTaxonomyColumns));
      insert_from({file}, "INSERT OR REPLACE INTO " + taxonomy + " SELECT name, taxon, lineage",
                  "coalesce(taxon, lineage) NOT NULL", /*again=*/true);
    }
    return {files.size(), rows};
  }

  // The files have been listed already, so they are handed over in place of the sources that --show-sql prints.
  void insert_from(std::vector<Sample> files, const std::string& insert, std::string_view condition,
                   bool again = false) {
    const auto statement = [&](const std::string& source) {
      return fmt::format(
          "{} FROM sketch_files WHERE source IN ({}) AND collection = {}{} AND {}", insert, source,
          sql::quote_text(name_),
          given_.conditions({"name-from", "per-record", "paired", "sample-from", "min-count", "keep-going"}),
          condition);
    };
    session_.query_by(statement(given_.quoted("sources")), [&] {
      session_.db()
          .prepare(statement("'listed'") + " AND kindb_files = ?")
          .with(sql::TaggedPointer{&files, sql::Call::kPointerTag})
          .step();
      if (again) static_cast<void>(session_.registry().connection->take_warnings());  // the first reading gave them
    });
  }

  // Reading a file of several genomes gives each of them its new stamp, so those with an older one have left it.
  void handle_dropped_genomes() {
    struct File {
      const Sample* sample;
      bool was_read = false;
      std::vector<std::string> dropped;
    };
    const bool per_record = given_.has("per-record");
    std::map<std::string_view, File> files;
    for (const Sample& file : files_) {
      if (file.stamp && (per_record || format_of(file))) files.emplace(file.path, File{&file});
    }
    if (files.empty()) return;
    sql::Statement rows = session_.db().prepare(fmt::format(
        "SELECT path, file_stamp, name, contigs FROM {} WHERE file_stamp NOT NULL", sql::quote_name(name_ + "_rows")));
    while (rows.step()) {
      const auto found = files.find(rows[0].text());
      if (found == files.end()) continue;
      File& file = found->second;
      // The same file may also have been added as one genome.
      if (per_record && (rows[2].text() == file.sample->name || rows[3].integer() != 1)) continue;
      if (rows[1].text() == file.sample->stamp) {
        file.was_read = true;
      } else {
        file.dropped.emplace_back(rows[2].text());
      }
    }
    for (const auto& [path, file] : files) {
      if (file.was_read && !file.dropped.empty()) remove_or_report(file.sample->paths[0], file.dropped);
    }
  }

  void remove_or_report(const std::string& path, std::span<const std::string> dropped) {
    const std::string what =
        fmt::format("{} that {} no longer has: {}", counted(dropped.size(), "genome"), path, some_of(dropped));
    if (!given_.has("replace")) return tell("warning: without --replace, kept " + what);
    const auto transaction = session_.transaction();
    for (const std::string& name : dropped)
      session_.query(fmt::format("DELETE FROM {} WHERE name = {}", table_, sql::quote_text(name)));
    session_.commit();
    tell("removed " + what);
  }

  void finish() override {
    handle_dropped_genomes();
    if (!given_.has("store-sequences")) return;
    const sql::OwnedValue stored =
        session_.value(fmt::format("SELECT genome_store_sequences({})", sql::quote_text(name_)));
    tell("stored " + counted(stored.integer(), "sequence"));
  }

  std::string summary(Added added) override {
    return fmt::format("added {} to {}", counted(added.rows, "genome"), name_);
  }

  [[nodiscard]] std::optional<std::string_view> format_of(const Sample& file) const {
    return sql::sketch_format_of(file, files_.size() == 1);
  }

  double wanted_bytes_ = 0;
  double batch_bytes_ = 0;
  Clock::time_point batch_started_;
};

}  // namespace

void add_to_genomes(Session& session, const Given& given) {
  GenomeAdder(session, given, find_table(session, given, "genomes").value_or("genomes")).run(SourceKind::kGenomes);
}

}  // namespace kindb::shell
