#include "sql/catalogue/collection.h"

#include <fmt/format.h>

#include <charconv>

#include "sql/catalogue/row_change.h"
#include "sql/catalogue/rows_cursor.h"

namespace kindb::sql {
namespace {

Options parse_options(std::span<const std::string_view> words) {
  Options options;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos)
      throw InputError(fmt::format("option `{}` needs a value, as in name=value", word));
    const std::string name = lower_case(trim_spaces(word.substr(0, equals)));
    std::string_view value = trim_spaces(word.substr(equals + 1));
    const bool quoted = (value.starts_with('\'') || value.starts_with('"')) && value.ends_with(value[0]);
    if (!options.emplace(name, quoted ? take_quoted(value) : std::string(value)).second)
      throw InputError(fmt::format("option `{}` is given twice", name));
  }
  return options;
}

}  // namespace

Collection::Collection(std::shared_ptr<Connection> connection, const std::string& schema, std::string name,
                       std::string_view kind, std::span<const TableColumn> columns)
    : connection_(std::move(connection)),
      catalogue_(Catalogue::of(*connection_, schema)),
      name_(std::move(name)),
      kind_(kind),
      rows_table_(catalogue_->qualify(name_ + "_rows")),
      insert_row_("INSERT INTO " + rows_table_ + " VALUES (?, ?"),
      sql_(connection_->db()) {
  for (const auto& [column, constraint, computed, internal] : columns) {
    if (computed.empty()) {
      row_definition_ +=
          fmt::format(", {} {}{}{}", column.name, column.type, constraint.empty() ? "" : " ", constraint);
      insert_row_ += ", ?";
    }
    if (internal) continue;
    columns_.push_back(column);
    select_rows_ += fmt::format(", {}", computed.empty() ? column.name : computed);
  }
  columns_.push_back(kHandleColumn);
  select_rows_ += " FROM " + rows_table_;
  insert_row_ += ')';
}

Relation Collection::relation() {
  return {.name = kind_,
          .example = "",
          .columns = columns_,
          .make_cursor = [this] { return make_cursor(); },
          .gives_order =
              [this](std::span<const OrderTerm> order, bool /*limited*/) {
                return order.size() == 1 && (order[0].column == 0 || columns_[order[0].column].name == "name");
              }};
}

std::unique_ptr<Cursor> Collection::make_cursor() { return std::make_unique<RowsCursor>(*this); }

const Options& Collection::options() {
  if (!options_.empty()) return options_;
  static_cast<void>(catalogue_->id());  // refuses a newer format
  Options options;
  Statement rows = connection_->db().prepare("SELECT name, value FROM " + config_table());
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

std::optional<int64_t> Collection::record_of(int64_t id) {
  return sql_.integer("SELECT record FROM " + rows_table_ + " WHERE id = ?", id);
}

// Counting the rows would read them all, and the newest is enough to show a lost segment or collection.
std::vector<SegmentRow> Collection::current_segments() {
  std::vector<SegmentRow> segments = log().segments();
  const auto record = sql_.integer("SELECT record FROM " + rows_table_ + " ORDER BY id DESC LIMIT 1");
  if (record && (segments.empty() || *record >= segments.back().end_record)) throw_rows_do_not_match();
  std::set<storage::Id> listed;
  for (const SegmentRow& segment : segments) listed.insert(segment.id);
  catalogue_->close_unlisted(log().collection(), listed);
  return segments;
}

void Collection::throw_rows_do_not_match() const {
  catalogue_->throw_damaged(fmt::format("the rows of {} do not match its stored records", name_));
}

// Ids are never reused, so that what users keep by id cannot come to describe another row.
void Collection::create(std::span<const std::string_view> options) {
  Options settled = settle(parse_options(options));
  const Database db = connection_->db();
  settled["collection"] = db.value("SELECT random()").text();
  catalogue_->create_if_missing();
  db.execute(
      fmt::format("CREATE TABLE {}(name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID; CREATE TABLE {}({})",
                  config_table(), rows_table_, row_definition_));
  Statement insert = db.prepare("INSERT INTO " + config_table() + " VALUES (?, ?)");
  for (const auto& [name, value] : settled) insert.with(name, value).step();
}

// Nothing is deleted from the store, since a rollback can bring the table back.
void Collection::destroy() {
  log().begin_write();
  catalogue_->prepare_to_drop(log().collection());
  log().drop();
  connection_->db().execute(fmt::format("DROP TABLE {}; DROP TABLE {}", rows_table_, config_table()));
}

void Collection::rename(std::string_view name) {
  static_cast<void>(options());
  for (const std::string suffix : {"_config", "_rows"}) {
    connection_->db().execute(fmt::format("ALTER TABLE {} RENAME TO {}", catalogue_->qualify(name_ + suffix),
                                          quote_name(std::string(name) + suffix)));
  }
}

int64_t Collection::write(std::optional<int64_t> old_id, std::span<const Value> values, OnConflict on_conflict) {
  RowChange change(*this, old_id, values, on_conflict);
  return change.row_is_gone() ? *old_id : apply(change);
}

void Collection::remove(int64_t id) {
  log().prepare_change();
  const auto record = record_of(id);
  if (!record) return;
  log().kill(*record);
  sql_.run("DELETE FROM " + rows_table_ + " WHERE id = ?", id);
}

OpenCollection::OpenCollection(Connection& connection, std::string_view name, std::string_view kind) {
  const std::optional<std::string> table = find_table(connection, name);
  if (!table) throw InputError(fmt::format("no such table: {}", name));
  if (!open(connection, *table))
    throw InputError(
        fmt::format("{} is not a kindb table; make one with CREATE VIRTUAL TABLE ... USING {}", name, kind));
  if (collection_->kind() != kind)
    throw InputError(fmt::format("{} is a {} table, not a {} table", name, collection_->kind(), kind));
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
  Statement names =
      catalogue.prepare("SELECT name FROM {0}.sqlite_master WHERE type = 'table' AND rootpage = 0 ORDER BY 1");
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
