#include "sql/catalogue/collection.h"

#include <fmt/core.h>

#include <charconv>

#include "storage/error.h"

namespace kindb::sql {
namespace {

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string unquote(std::string_view text) {
  if (text.size() < 2 || (text[0] != '\'' && text[0] != '"') || text.back() != text[0]) return std::string(text);
  std::string plain;
  for (size_t at = 1; at + 1 < text.size(); at += text[at] == text[0] ? 2 : 1) plain += text[at];
  return plain;
}

Options parse_options(std::span<const std::string_view> words) {
  Options options;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos)
      throw InputError(fmt::format("option `{}` needs a value, as in name=value", word));
    const std::string name = lower_case(trim(word.substr(0, equals)));
    if (!options.emplace(name, unquote(trim(word.substr(equals + 1)))).second) {
      throw InputError(fmt::format("option `{}` is given twice", name));
    }
  }
  return options;
}

}  // namespace

Collection::Collection(std::shared_ptr<Connection> connection, const std::string& schema, std::string name)
    : connection_(std::move(connection)),
      catalogue_(connection_->catalogue(schema)),
      name_(std::move(name)),
      rows_table_(catalogue_->qualify(name_ + "_rows")),
      sql_(connection_->db()) {}

const Options& Collection::options() {
  if (!options_.empty()) return options_;
  static_cast<void>(catalogue_->id());  // refuses a newer format
  Options options;
  Statement rows = connection_->db().prepare("SELECT name, value FROM " + catalogue_->qualify(name_ + "_config"));
  while (rows.step()) options.emplace(rows[0].text(), rows[1].text());
  if (!options.contains("collection")) catalogue_->throw_damaged(fmt::format("{}_config is incomplete", name_));
  return options_ = std::move(options);
}

RecordLog& Collection::log() {
  if (!log_) {
    const std::string& text = options().at("collection");
    int64_t collection = 0;
    std::from_chars(text.data(), text.data() + text.size(), collection);
    log_.emplace(catalogue_, collection, make_format());
  }
  return *log_;
}

bool Collection::answer_lookup(const Call& call) {
  catalogue_->revalidate();
  if (call.pointer != nullptr) *static_cast<std::shared_ptr<Collection>*>(call.pointer) = shared_from_this();
  return call.pointer != nullptr;
}

// Ids are never reused, so that what users keep by id cannot come to describe another row.
void Collection::create(std::span<const std::string_view> options) {
  Options settled = settle(parse_options(options));
  const Database db = connection_->db();
  settled["collection"] = db.value("SELECT random()").text();
  catalogue_->create_if_missing();
  const std::string config = catalogue_->qualify(name_ + "_config");
  db.execute(
      fmt::format("CREATE TABLE {}(name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"
                  "CREATE TABLE {}(id INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER NOT NULL, {})",
                  config, rows_table_, row_columns()));
  Statement insert = db.prepare("INSERT INTO " + config + " VALUES (?, ?)");
  for (const auto& [name, value] : settled) insert.with(name, value).step();
}

// ROLLBACK TO can bring the table back, yet no callback reaches it after this one. So its draft is provided for now,
// and nothing is deleted from the store.
void Collection::destroy() {
  log().begin_write();
  catalogue_->prepare_to_drop(log().collection());
  log().drop();
  connection_->db().execute(
      fmt::format("DROP TABLE {}; DROP TABLE {}", rows_table_, catalogue_->qualify(name_ + "_config")));
}

void Collection::rename(std::string_view name) {
  static_cast<void>(options());
  for (const std::string suffix : {"_config", "_rows"}) {
    connection_->db().execute(fmt::format("ALTER TABLE {} RENAME TO {}", catalogue_->qualify(name_ + suffix),
                                          quote_name(std::string(name) + suffix)));
  }
}

void Collection::remove(int64_t id) {
  log().prepare_change();
  const auto record = sql_.integer("SELECT record FROM " + rows_table_ + " WHERE id = ?", id);
  if (!record) return;
  log().kill(*record);
  sql_.run("DELETE FROM " + rows_table_ + " WHERE id = ?", id);
}

OpenCollection::OpenCollection(Connection& connection, std::string_view name) {
  const std::optional<std::string> table = find_table(connection, name);
  if (!table) throw InputError(fmt::format("no such table: {}", name));
  if (!open(connection, *table)) {
    throw InputError(fmt::format(
        "{} is not a kindb table; make one with CREATE VIRTUAL TABLE ... USING genomes, kmer_filter or receptors",
        name));
  }
}

bool OpenCollection::open(Connection& connection, const std::string& quoted_name) {
  auto statement = connection.db().try_prepare(
      fmt::format("SELECT 1 FROM {} WHERE {} = ?", quoted_name, Collection::kHandleColumn.name));
  if (!statement) return false;
  reading_ = std::move(*statement);
  return reading_.with(TaggedPointer{&collection_, Call::kPointerTag}).step() && collection_;
}

std::vector<OpenCollection> OpenCollection::all_in(Catalogue& catalogue) {
  std::vector<OpenCollection> all;
  Statement names = catalogue.connection().db().prepare(fmt::format(
      "SELECT name FROM {} WHERE type = 'table' AND rootpage = 0 ORDER BY name", catalogue.qualify("sqlite_master")));
  while (names.step()) {
    try {
      OpenCollection one;
      if (one.open(catalogue.connection(), catalogue.qualify(names[0].text()))) all.push_back(std::move(one));
    } catch (const SqlError& error) {
      // Another module's table may be unable to connect. Ours always can.
      if (error.code() != SqlError::kError) throw;
    }
  }
  return all;
}

}  // namespace kindb::sql
