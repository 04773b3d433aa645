// kindb add host.kindb --filter host chm13.fa.gz
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "engine/core/words.h"
#include "engine/io/read_pipeline.h"
#include "shell/verbs/add.h"
#include "sql/filters/segment.h"
#include "sql/filters/table.h"

namespace kindb::shell {
namespace {

// A comma or a star would mean something else in a list of filters, and a slash in the name of a folder.
std::string with_name(std::string pattern, std::string_view name) {
  pattern.replace(pattern.find('*'), 1, name);
  std::ranges::replace_if(pattern, [](char letter) { return letter == ',' || letter == '*' || letter == '/'; }, '_');
  return pattern;
}

class FilterAdder final : public Adder {
 public:
  using Adder::Adder;

  // Makes the filter of one sequence. Returns false if it is there already.
  bool add_only(std::string_view sequence) {
    open_table();
    const sql::OwnedValue same = session_.db().value("SELECT min(sequence IS ?) FROM " + table_, sequence);
    if (same.is_null()) {
      session_.query(fmt::format("INSERT INTO {}(sequence) VALUES ({})", table_, sql::quote_text(sequence)));
    } else if (same.integer() == 0) {
      throw InputError(fmt::format("the filter {} holds another sequence; drop it, or rename the record", name_));
    }
    return same.is_null();
  }

 private:
  static constexpr std::array kOptions{"k", "s", "m", "hashes", "fpr", "capacity", "alphabet"};

  std::string open_table() override {
    std::vector<std::string> options = table_options(kOptions);
    if (given_.has("without")) options.push_back("without=" + sql::quote_text(given_.text("without")));
    create_table("kmer_filter", options);
    const sql::OwnedValue without =
        session_.db().value("SELECT value FROM " + sql::quote_name(name_ + "_config") + " WHERE name = 'without'");
    if (given_.has("without") && without.text() != sql::absolute_source(given_.text("without"))) {
      throw InputError(fmt::format("filter {} was made without {}, which cannot change; start another filter", name_,
                                   without.is_null() ? "leaving anything out" : without.text()));
    }
    for (const char* name : kOptions) {
      const sql::OwnedValue has = session_.db().value(
          "SELECT value FROM " + sql::quote_name(name_ + "_config") +
              " WHERE name = ?1 AND value != lower(?2) AND (name = 'alphabet' OR value + 0 != ?2 + 0)",
          name, given_.text(name));
      if (given_.has(name) && !has.is_null())
        throw InputError(fmt::format("filter {} has {}={}, not {}; leave that option out, or start another filter",
                                     name_, name, has.text(), given_.text(name)));
    }
    return table_;
  }

  // A commit rewrites the filter, so files go in together, as many as memory allows.
  Added add(std::span<const Sample> files) override {
    const sql::StoredFiles stored(session_.db(), table_, files);
    std::vector<sql::FileState> states;
    for (const Sample& file : files) states.push_back(recognise(file, stored));
    follow_moved_and_changed(files, states);
    if (std::ranges::count(states, sql::FileState::kChanged) != 0) rebuild();

    const size_t most_letters = session_.registry().connection->settings().memory / 3;
    Added added;
    for (size_t letters = 0; added.files < files.size() && letters <= most_letters; ++added.files) {
      if (states[added.files] == sql::FileState::kKnown) ++added.known_files;
      if (states[added.files] != sql::FileState::kNew) continue;
      insert(files[added.files].path, files[added.files].stamp);
      letters += session_.db().value("SELECT letters FROM " + table_ + " WHERE id = last_insert_rowid()").integer();
    }
    return added;
  }

  // A new file is the next version of one that had its name and is gone.
  void follow_moved_and_changed(std::span<const Sample> files, std::vector<sql::FileState>& states) {
    std::multimap<std::string, std::string> paths_by_name;
    session_.query("SELECT DISTINCT path FROM " + table_ + " WHERE file_stamp != ''", [&](const sql::Statement& row) {
      paths_by_name.emplace(name_from_file(std::string(row[0].text())), row[0].text());
    });
    for (size_t file = 0; file < files.size(); ++file) {
      if (states[file] != sql::FileState::kNew || !files[file].stamp) continue;
      const auto [first, end] = paths_by_name.equal_range(name_from_file(files[file].path));
      const auto earlier = std::find_if(
          first, end, [&](const auto& stored) { return sql::is_earlier_version(stored.second, files[file]); });
      if (earlier == end) continue;
      require_replace(files[file]);
      record_move(earlier->second, files[file]);
      paths_by_name.erase(earlier);
      states[file] = sql::FileState::kChanged;
    }
  }

  void insert(const std::string& path, const std::optional<std::string>& stamp) {
    session_.query(fmt::format("INSERT INTO {}(path, file_stamp) VALUES ({}, {})", table_, sql::quote_text(path),
                               sql::quote_text(stamp.value_or(""))));
  }

  // A filter keeps no sequences, but the same file has the same sizes, and every one of its k-mers hits.
  bool has_content_of(const Sample& file, const std::string& stored_path) override {
    return !session_
                .value(fmt::format(
                    "SELECT 1 FROM {} WHERE path = {} AND (contigs, letters, kmers, kmers) = (SELECT count(*), "
                    "total(length), total(kmers), total(hits) FROM filter_screen({}, {}) WHERE interleaved = 0)",
                    table_, sql::quote_text(stored_path), sql::quote_text(name_), sql::quote_text(file.path)))
                .is_null();
  }

  // A row's bits cannot be cleared, so the filter is made again from its sequences, and from its files as they now are.
  void rebuild() {
    std::vector<std::pair<std::string, std::string>> rows;
    session_.query("SELECT path, sequence FROM " + table_ + " GROUP BY 1, 2 ORDER BY min(id)",
                   [&](const sql::Statement& row) { rows.emplace_back(row[0].text(), row[1].text()); });
    std::vector<std::string> options;
    session_.query(
        "SELECT name || '=' || quote(value) FROM " + sql::quote_name(name_ + "_config") + " WHERE name != 'collection'",
        [&](const sql::Statement& row) { options.emplace_back(row[0].text()); });
    session_.query("DROP TABLE " + table_);
    create_table("kmer_filter", options);
    for (const auto& [path, sequence] : rows) {
      if (path.empty()) {
        session_.query(fmt::format("INSERT INTO {}(sequence) VALUES ({})", table_, sql::quote_text(sequence)));
      } else {
        insert(path, stamp_for_rebuild(path));
      }
    }
  }

  // Nothing for a directory, glob or list. Throws InputError unless all of its files can be read again.
  [[nodiscard]] std::optional<std::string> stamp_for_rebuild(const std::string& path) const try {
    const std::vector<Sample> files = list_sources({&path, 1}, kind_, session_.registry().connection->poll()).samples;
    if (path.starts_with("/dev/fd/") || path == "/dev/stdin" ||
        !std::ranges::all_of(files, [](const Sample& file) { return file.stamp.has_value(); }))
      throw InputError(path + " was a pipe");
    return files[0].path == path ? files[0].stamp : std::nullopt;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("to replace a file, {} must be built again from all of its files, but {}; start another filter",
                    name_, error.what()));
  }

  std::string summary(Added added) override {
    sql::Statement row = session_.db().prepare("SELECT kmers, bytes, estimated_fpr FROM filter_info(?)");
    row.with(name_).step();
    return fmt::format("added {} to {}: about {} k-mers in {:.1f} MB, with {} false positives in a million",
                       counted(added.files, "file"), name_, row[0].integer(), row[1].real() / 1e6,
                       static_cast<int64_t>(1e6 * row[2].real()));
  }
};

SourceKind kind_of_panel(const Given& given) {
  return sql::lower_case(given.text("alphabet")) == "protein" ? SourceKind::kProtein : SourceKind::kDna;
}

void add_file(Session& session, const Given& given, const Sample& file, const std::string& pattern) {
  Given own = given;
  own.values["sources"] = file.paths;
  own.values.erase("keep-going");  // a bad file must leave no empty filter
  const std::string name = with_name(pattern, file.name);
  FilterAdder(session, own, name).run(kind_of_panel(given));
  // Every commit is followed by a check of each segment that is open.
  const sql::Open<sql::FilterTable> done(*session.registry().connection, "main." + name);
  done->catalogue().close_unlisted(done->log().collection(), {});
}

// A record is kept as its row's sequence, since it has no file of its own.
void add_records(Session& session, const Given& given, const Sample& file, const std::string& pattern) {
  const Alphabet alphabet = kind_of_panel(given) == SourceKind::kProtein ? Alphabet::kProtein : Alphabet::kDna;
  Runtime& runtime = *session.registry().connection->runtime();
  ReadPipeline<> batches(runtime, {{file.paths[0], ""}}, {.alphabet = alphabet, .interleaved = false},
                         [](ReadBatch&, const std::stop_token&) {});
  const auto transaction = session.transaction();
  size_t added = 0, known = 0;
  while (const auto batch = batches.next([&] { session.poll(); })) {
    const Reads& records = batch->files[0];
    for (size_t record = 0; record < records.size(); ++record) {
      const std::string_view letters = records.all_letters().substr(records.offset(record), records.length(record));
      ++(FilterAdder(session, given, with_name(pattern, records.name(record))).add_only(letters) ? added : known);
    }
  }
  session.commit();
  tell(fmt::format("added {} from {}{}", counted(added, "filter"), file.paths[0],
                   known != 0 ? fmt::format("; {} already there", known) : ""));
}

void add_panel(Session& session, const Given& given, const std::string& pattern) {
  const std::vector<Sample> files = sql::list_files(
      *session.registry().connection,
      {.sources = given.list("sources"), .kind = kind_of_panel(given), .keep_going = given.has("keep-going")});
  std::map<std::string, std::string> paths;
  for (const Sample& file : files) {
    const auto [first, is_new] = paths.emplace(sql::lower_case(with_name(pattern, file.name)), file.paths[0]);
    if (!is_new && !given.has("per-record"))
      throw InputError(fmt::format("{} and {} would make filters of one name", first->second, file.paths[0]));
  }
  const auto add = given.has("per-record") ? add_records : add_file;
  for (const Sample& file : files) {
    if (const auto fault = fault_to_skip(given, [&] { add(session, given, file, pattern); }))
      session.report_skipped(*fault);
  }
}

}  // namespace

void add_to_filter(Session& session, const Given& given) {
  const std::string table = given.text("filter");
  if (table.find('*') != std::string::npos && !has_table(session, table)) return add_panel(session, given, table);
  if (given.has("per-record")) throw InputError("--per-record makes a filter of each record; give --filter '*'");
  std::string alphabet = sql::lower_case(given.text("alphabet"));
  if (has_table(session, table)) alphabet = session.db().value("SELECT alphabet FROM filter_info(?)", table).text();
  FilterAdder(session, given, table).run(alphabet == "protein" ? SourceKind::kProtein : SourceKind::kDna);
}

}  // namespace kindb::shell
