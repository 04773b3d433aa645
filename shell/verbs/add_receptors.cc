// kindb add tcr.kindb --receptors tcr samples/
#include <fmt/format.h>

#include <algorithm>

#include "engine/core/words.h"
#include "shell/verbs/add.h"
#include "sql/receptors/load.h"
#include "sql/receptors/origins.h"
#include "sql/receptors/table.h"

namespace kindb::shell {
namespace {

// Each file is a transaction. The ordinary table NAME_files remembers which rows came from which file, so that a second
// run neither repeats a file nor merges two samples of one name.
class ReceptorAdder final : public Adder {
 public:
  using Adder::Adder;

 private:
  static constexpr auto kColumns = "repertoire, cdr3, v, j, count, locus, cell, extra";
  static constexpr auto kDetails = "v_call, j_call, junction, donor_name";

  size_t batch_size(std::span<const Sample> /*files*/) override { return 1; }

  std::string summary(Added added) override {
    if (!side_files_.empty()) tell("warning: " + sql::side_files_warning(side_files_, files_.size()));
    return fmt::format("added {} from {} to {}", counted(added.rows, "receptor"),
                       counted(added.files - side_files_.size(), "file"), name_);
  }

  // What was deleted since is forgotten, and can be added again.
  std::string open_table() override {
    create_table("receptors", {});
    session_.query(fmt::format("CREATE TABLE IF NOT EXISTS {}{}", origins_, sql::kOriginsColumns));
    session_.query(fmt::format(
        "DELETE FROM {} AS f WHERE NOT EXISTS (SELECT 1 FROM {} r WHERE r.id BETWEEN f.first_id AND f.last_id)",
        origins_, rows_));
    session_.query(fmt::format("SELECT DISTINCT repertoire FROM {}", rows_),
                   [&](const sql::Statement& row) { names_.emplace(row[0].text()); });
    sql::Open<sql::ReceptorTable>(*session_.registry().connection, "main." + name_)->index_cells();
    if (given_.has("replace")) outdate_files_without_details();
    return origins_;
  }

  // An earlier kindb kept no details, so the files that it read and that have some count as changed.
  void outdate_files_without_details() {
    const std::string has_details = fmt::format("coalesce({}) NOT NULL", kDetails);
    for (const Sample& file : files_) {
      if (session_.db()
              .value("SELECT 1 FROM " + origins_ + " WHERE path = ? AND file_stamp = ?", file.path, file.stamp)
              .is_null())
        continue;
      const auto any_of_first_rows = [&](const std::string& select) {
        return !session_.db()
                    .value(fmt::format("SELECT 1 FROM ({} LIMIT 100) WHERE {}", select, has_details))
                    .is_null();
      };
      const std::string stored = fmt::format("SELECT {} FROM {} WHERE {}", kDetails, table_, row_is_from(file.path));
      if (!any_of_first_rows(stored) && any_of_first_rows(select_from(file)))
        session_.query(fmt::format("UPDATE {} SET file_stamp = 'outdated' WHERE {}", origins_, entry_is_of(file.path)));
    }
    static_cast<void>(session_.registry().connection->take_warnings());  // they are given when the file is added
  }

  Added add(std::span<const Sample> files) override {
    const Sample& file = files[0];
    const sql::FileState state = recognise(file, *stored_);
    if (state == sql::FileState::kKnown) return {.files = 1, .known_files = 1};
    if (state == sql::FileState::kChanged) remove_rows_from(file.path);
    const int64_t last_id = session_.db().value(fmt::format("SELECT max(id) FROM {}", rows_)).integer();
    sql::RepertoireSource source(*session_.registry().connection, {file}, options_);
    sql::ReceptorLoad load{source};
    session_.query_by(fmt::format("INSERT INTO {}({}, {}) {}", table_, kColumns, kDetails, select_from(file)),
                      [&] { load.run(session_.db(), table_); });
    for (const auto& [repertoire, ids] : load.ids_by_repertoire) {
      if (!names_.insert(repertoire).second) {
        replace_moved_version(repertoire, file);
        require_shared_on_purpose(repertoire, source, file, last_id);
      }
      static_cast<void>(session_.db().value(fmt::format("INSERT INTO {} VALUES (?, nullif(?, ''), ?, ?, ?)", origins_),
                                            file.path, file.stamp.value_or(""), repertoire, ids.first, ids.last));
    }
    std::ranges::copy(source.side_files(), std::back_inserter(side_files_));
    return {1, static_cast<size_t>(load.rows)};
  }

  [[nodiscard]] std::string select_from(const Sample& file) const {
    return fmt::format("SELECT *, {} FROM repertoire_files WHERE source = {}{}", kDetails,
                       sql::quote_text(file.paths[0]), given_.conditions({"name-from", "columns", "encoding"}));
  }

  bool has_content_of(const Sample& file, const std::string& stored_path) override {
    const std::string columns = given_.has("replace") ? fmt::format("{}, {}", kColumns, kDetails) : kColumns;
    sql::Statement read = session_.db().prepare(select_from(file));
    sql::Statement stored = session_.db().prepare(
        fmt::format("SELECT {} FROM {} WHERE {} ORDER BY id", columns, table_, row_is_from(stored_path)));
    bool same = stored.step();
    for (bool more = same; same && more; more = stored.step()) {
      same = read.step();
      for (int column = 0; same && column < stored.column_count(); ++column)
        same = read[column].text() == stored[column].text();
    }
    same = same && !read.step();
    static_cast<void>(session_.registry().connection->take_warnings());  // they are given when the file is added
    return same;
  }

  // A file that has both moved and changed is known by its repertoire.
  void replace_moved_version(const std::string& repertoire, const Sample& file) {
    std::vector<std::string> paths;
    sql::Statement origins =
        session_.db().prepare("SELECT path FROM " + origins_ + " WHERE repertoire = ? AND file_stamp NOT NULL");
    for (origins.with(repertoire); origins.step();) paths.emplace_back(origins[0].text());
    for (const std::string& path : paths) {
      if (!sql::is_earlier_version(path, file)) continue;
      require_replace(file);
      remove_rows_from(path);
    }
  }

  [[nodiscard]] std::string entry_is_of(const std::string& path) const override { return sql::origin_is_file_at(path); }

  [[nodiscard]] std::string row_is_from(const std::string& path) const {
    return fmt::format(
        "id BETWEEN (SELECT min(first_id) FROM {0} WHERE {1}) AND (SELECT max(last_id) FROM {0} WHERE {1})", origins_,
        entry_is_of(path));
  }

  void remove_rows_from(const std::string& path) {
    session_.query(fmt::format("DELETE FROM {} WHERE {}", table_, row_is_from(path)));
    session_.query(fmt::format("DELETE FROM {} WHERE {}", origins_, entry_is_of(path)));
  }

  // Files that are given together may share a repertoire that their rows name, as a sample's alpha and beta files do.
  void require_shared_on_purpose(const std::string& repertoire, const sql::RepertoireSource& source, const Sample& file,
                                 int64_t last_id) const {
    const auto refuse = [&](std::string_view from) {
      throw InputError(
          fmt::format("{}: {} already has the repertoire {}{}; delete those rows first, or if both belong to it, give "
                      "their files together",
                      file.path, name_, sql::quote_text(repertoire), from));
    };
    bool owned = false;
    sql::Statement others = session_.db().prepare(
        fmt::format("SELECT path, file_stamp FROM {} f WHERE repertoire = ?1 AND EXISTS (SELECT 1 FROM {} r WHERE r.id "
                    "BETWEEN f.first_id AND f.last_id AND r.repertoire = ?1)",
                    origins_, rows_));
    for (others.with(repertoire); others.step(); owned = true) {
      const auto other = std::ranges::find(files_, others[0].text(), &Sample::path);
      if (repertoire == file.name) throw InputError(sql::name_clash(repertoire, others[0].text(), file.path));
      source.require_not_guessed(repertoire, others[0].text());
      if (other == files_.end() || other->path == file.path) refuse(fmt::format(", from {}", others[0].text()));
    }
    if (!owned &&
        !session_.db()
             .value(fmt::format("SELECT 1 FROM {} WHERE id <= ? AND repertoire = ?", rows_), last_id, repertoire)
             .is_null())
      refuse("");
  }

  std::string rows_ = sql::quote_name(name_ + "_rows");
  std::string origins_ = sql::quote_name(std::string(name_).append(sql::kOriginsSuffix));
  RepertoireOptions options_{ChosenColumns::parse(given_.text("columns")), given_.text("encoding")};
  std::vector<std::string> side_files_;
  std::set<std::string> names_;  // of every repertoire that the table has had in this run
};

}  // namespace

void add_to_receptors(Session& session, const Given& given) {
  ReceptorAdder(session, given, given.text("receptors")).run(SourceKind::kTables);
}

}  // namespace kindb::shell
