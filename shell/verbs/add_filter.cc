// kindb add host.kindb --filter host chm13.fa.gz
#include <fmt/format.h>

#include <algorithm>

#include "shell/session/progress.h"
#include "shell/verbs/add.h"

namespace kindb::shell {
namespace {

void create_or_compare(Session& session, const Given& given, const std::string& table) {
  std::vector<std::string> options;
  for (const char* name : {"k", "s", "m", "hashes", "fpr", "capacity", "alphabet"}) {
    if (given.has(name)) options.push_back(fmt::format("{}={}", name, sql::quote_text(given.text(name))));
  }
  session.query(fmt::format("CREATE VIRTUAL TABLE IF NOT EXISTS {} USING kmer_filter({})", sql::quote_name(table),
                            fmt::join(options, ", ")));
  require_kind(session, table, "kmer_filter");
  for (const char* name : {"k", "s", "m", "hashes", "fpr", "capacity", "alphabet"}) {
    const sql::OwnedValue has =
        session.db().value(fmt::format("SELECT value FROM {} WHERE name = ?1 AND value != lower(?2) AND (name = "
                                       "'alphabet' OR value + 0 != ?2 + 0)",
                                       sql::quote_name(table + "_config")),
                           name, given.text(name));
    if (given.has(name) && !has.is_null())
      throw InputError(fmt::format("filter {} has {}={}, not {}; leave that option out, or start another filter", table,
                                   name, has.text(), given.text(name)));
  }
}

}  // namespace

// A commit rewrites the filter, so files go in together, as many as memory allows.
void add_to_filter(Session& session, const Given& given) {
  const std::string table = given.text("filter"), quoted = sql::quote_name(table);
  auto transaction = session.transaction();
  create_or_compare(session, given, table);
  const sql::OwnedValue alphabet = session.db().value("SELECT alphabet FROM filter_info(?)", table);
  const std::vector<ListedFile> files = list_sources(session, given, alphabet.text(), "path");
  std::vector<ListedFile> fresh;
  std::set<std::pair<std::string, std::string>> known;
  session.query(fmt::format("SELECT path, file_stamp FROM {} WHERE file_stamp != ''", quoted),
                [&](const sql::Statement& row) { known.emplace(row[0].text(), row[1].text()); });
  std::ranges::copy_if(files, std::back_inserter(fresh),
                       [&](const ListedFile& file) { return !known.contains({file.path, file.stamp}); });
  {
    const Progress progress(session, total_bytes(fresh));
    const size_t batch_letters = session.registry().connection->settings().memory / 3;
    size_t letters = 0;
    for (const ListedFile& file : fresh) {
      if (letters > batch_letters) {
        session.commit();
        transaction.reset();
        transaction = session.transaction();
        letters = 0;
      }
      session.query(fmt::format("INSERT INTO {}(path, file_stamp) VALUES ({}, {})", quoted, sql::quote_text(file.path),
                                sql::quote_text(file.stamp)));
      letters +=
          session.db().value(fmt::format("SELECT letters FROM {} WHERE id = last_insert_rowid()", quoted)).integer();
    }
    session.commit();
  }
  session.query(
      fmt::format("SELECT kmers, bytes, estimated_fpr FROM filter_info({})", sql::quote_text(table)),
      [&](const sql::Statement& row) {
        tell(fmt::format(
            "added {} to {}{}: about {} k-mers in {:.1f} MB, with {} false positives in a million",
            counted(fresh.size(), "file"), table,
            fresh.size() != files.size() ? fmt::format(" ({} already there)", files.size() - fresh.size()) : "",
            row[0].integer(), row[1].real() / 1e6, static_cast<int64_t>(1e6 * row[2].real())));
      });
}

}  // namespace kindb::shell
