// kindb add tcr.kindb --receptors tcr samples/
#include <fmt/format.h>

#include <algorithm>

#include "shell/add.h"
#include "shell/progress.h"
#include "sql/source_names.h"

namespace kindb::shell {
namespace {

// Each file is a transaction. The ordinary table NAME_files remembers where each repertoire came from, so that a second
// run neither repeats a file nor merges two samples of one name.
class ReceptorAdder {
 public:
  ReceptorAdder(Session& session, const Given& given)
      : session_(session),
        given_(given),
        name_(given.text("receptors")),
        table_(sql::quote_name(name_)),
        origins_(sql::quote_name(name_ + "_files")) {}

  void run() {
    const std::vector<ListedFile> files = list_sources(session_, given_, "tables", given_.text("name-from", "file"));
    const auto creation = session_.transaction();
    session_.query(fmt::format("CREATE VIRTUAL TABLE IF NOT EXISTS {} USING receptors", table_));
    require_kind(session_, name_, "receptors");
    session_.query(fmt::format(
        "CREATE TABLE IF NOT EXISTS {}(repertoire TEXT, path TEXT, file_stamp TEXT, PRIMARY KEY (repertoire, path))",
        origins_));
    earlier_ = repertoires_after(INT64_MIN);
    session_.commit();
    std::vector<ListedFile> fresh;
    std::ranges::copy_if(files, std::back_inserter(fresh), [&](const ListedFile& file) { return !is_known(file); });
    {
      const Progress progress(session_, total_bytes(fresh));
      for (const ListedFile& file : fresh) add_file(file);
    }
    tell(fmt::format("added {} from {} to {}{}", counted(added_, "receptor"), counted(fresh.size(), "file"), name_,
                     fresh.size() != files.size()
                         ? fmt::format("; {} already there", counted(files.size() - fresh.size(), "file"))
                         : ""));
  }

 private:
  [[nodiscard]] std::set<std::string> repertoires_after(int64_t id) const {
    std::set<std::string> names;
    sql::Statement rows = session_.db().prepare(
        fmt::format("SELECT DISTINCT repertoire FROM {} WHERE id > ?", sql::quote_name(name_ + "_rows")));
    for (rows.with(id); rows.step();) names.emplace(rows[0].text());
    return names;
  }

  [[nodiscard]] bool is_known(const ListedFile& file) const {
    sql::Statement rows = session_.db().prepare(
        fmt::format("SELECT repertoire FROM {} WHERE path = ? AND file_stamp = nullif(?, '')", origins_));
    bool known = false;
    for (rows.with(file.path, file.stamp); rows.step(); known = true) {
      if (!earlier_.contains(std::string(rows[0].text()))) return false;
    }
    return known;
  }

  void add_file(const ListedFile& file) {
    const auto transaction = session_.transaction();
    const int64_t last_id =
        session_.db().value(fmt::format("SELECT id FROM {} ORDER BY id DESC LIMIT 1", table_)).integer();
    session_.query(
        fmt::format("INSERT INTO {}(repertoire, cdr3, v, j, count, locus, cell, extra) SELECT * FROM repertoire_files "
                    "WHERE source = {}{}",
                    table_, sql::quote_text(file.given), given_.conditions({"name-from"})));
    const int64_t inserted = session_.db().value("SELECT changes()").integer();
    for (const std::string& repertoire : repertoires_after(last_id)) {
      const sql::OwnedValue origin = session_.db().value(
          fmt::format("SELECT path FROM {} WHERE repertoire = ? ORDER BY path != ?", origins_), repertoire, file.path);
      // Within one run, files may share a repertoire that their rows name, as a sample's alpha and beta files do.
      const bool again = !added_names_.insert(repertoire).second;
      if (again && repertoire == file.name) throw InputError(sql::name_clash(repertoire, origin.text(), file.path));
      if (!again && earlier_.contains(repertoire)) replace(repertoire, origin, file, last_id);
      static_cast<void>(session_.db().value(fmt::format("INSERT OR REPLACE INTO {} VALUES (?, ?, ?)", origins_),
                                            repertoire, file.path, file.stamp));
    }
    session_.commit();
    added_ += inserted;
  }

  void replace(const std::string& repertoire, sql::Value origin, const ListedFile& file, int64_t last_id) {
    const std::string quoted = sql::quote_text(repertoire);
    if (!origin.is_null() && origin.text() != file.path && repertoire == file.name)
      throw InputError(sql::name_clash(repertoire, origin.text(), file.path));
    const bool shared =
        session_.db()
            .value(fmt::format("SELECT count(*) > 1 FROM {} WHERE repertoire = ?", origins_), repertoire)
            .integer() != 0;
    if (shared) {
      throw InputError(fmt::format(
          "{}: {} already has the repertoire {}, from several files; delete its rows, and add them all again",
          file.path, name_, quoted));
    }
    if (!given_.has("replace")) {
      throw InputError(
          fmt::format("{}: {} already has the repertoire {}{}; --replace puts this file's rows in its place", file.path,
                      name_, quoted,
                      origin.is_null()             ? ""
                      : origin.text() == file.path ? ", from this file before it changed"
                                                   : fmt::format(", from {}", origin.text())));
    }
    session_.query(fmt::format("DELETE FROM {} WHERE repertoire = {} AND id <= {}", table_, quoted, last_id));
    session_.query(fmt::format("DELETE FROM {} WHERE repertoire = {}", origins_, quoted));
  }

  Session& session_;
  const Given& given_;
  std::string name_, table_, origins_;
  std::set<std::string> earlier_, added_names_;
  int64_t added_ = 0;
};

}  // namespace

void add_to_receptors(Session& session, const Given& given) { ReceptorAdder(session, given).run(); }

}  // namespace kindb::shell
