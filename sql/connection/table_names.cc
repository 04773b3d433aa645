#include "sql/connection/table_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/error.h"
#include "sql/adapter/function.h"
#include "sql/adapter/running_sql.h"

namespace kindb::sql {
namespace {

// CREATE VIRTUAL TABLE takes a table's name too, as `like`.
bool may_name_a_table(const SqlText& text, const Connection& connection) {
  for (size_t at = 0; at < text.words.size(); ++at) {
    const bool called = at + 1 < text.words.size() && text.words[at + 1] == "(";
    const std::string& word = text.words[at];
    if (connection.table_takers.contains(word) || (called && connection.table_takers.contains(word + '('))) return true;
  }
  return text.words.size() > 1 && text.words[1] == "virtual";
}

std::optional<std::string> find_table_from(const SqlText& caller, Database db, std::string_view name) {
  const bool attached = !caller.home.empty() && caller.home != "main";
  std::vector<std::string> readings;
  const auto add = [&](std::string_view schema, std::string_view table) {
    readings.push_back(quote_name(lower_case(schema)) + '.' + quote_name(table));
  };
  if (!caller.home.empty()) add(caller.home, name);
  if (!attached) {
    for (const std::string& schema : db.schemas()) add(schema, name);
  }
  if (const size_t dot = name.find('.'); dot != std::string_view::npos) {
    // Written in a view, "main" meant the file that holds the view.
    const bool means_home =
        attached && lower_case(name).starts_with("main.") && std::ranges::count(caller.words, lower_case(name)) != 0;
    add(means_home ? caller.home : name.substr(0, dot), name.substr(dot + 1));
  }
  for (const std::string& quoted : readings) {
    if (db.try_prepare("SELECT 1 FROM " + quoted)) return quoted;
  }
  return std::nullopt;
}

std::optional<std::string> find_table_from_any_caller(Connection& connection, std::string_view name) {
  const Database db = connection.db();
  std::set<std::optional<std::string>> found;
  if (db.schemas().size() > 1) {
    const std::vector<RunningStatement> running = running_statements(db);
    for (const RunningStatement& statement : running) {
      for (const SqlText& text : statement.texts) {
        if (may_name_a_table(text, connection)) found.insert(find_table_from(text, db, name));
      }
    }
    // No text shows the caller, as when a foreign key fires a trigger, so it may be stored in any schema.
    if (found.empty() && !running.empty()) {
      for (const std::string& schema : db.schemas())
        found.insert(find_table_from({.home = lower_case(schema)}, db, name));
      found.erase(std::nullopt);
    }
  }
  if (found.size() <= 1) return found.empty() ? find_table_from({}, db, name) : *found.begin();
  throw InputError(
      fmt::format("it is not clear which database's {} is meant, since this statement uses a stored view or trigger "
                  "that calls kindb, "
                  "and calls it from elsewhere too; first copy the view's rows, with CREATE TEMP TABLE ... AS",
                  name));
}

}  // namespace

std::optional<std::string> find_table(Connection& connection, std::string_view name) {
  FoundTables* const found = tables_found_by_this_call();
  if (found == nullptr) return find_table_from_any_caller(connection, name);
  const auto known = found->find(name);
  return (known != found->end() ? known : found->emplace(name, find_table_from_any_caller(connection, name)).first)
      ->second;
}

std::string resolve_table(Connection& connection, std::string_view name) {
  // A view could otherwise run one of kindb's functions that no view may use.
  if (lower_case(name.substr(name.find('.') + 1)).starts_with("kindb_"))
    throw InputError(fmt::format("{} is kindb's own, not a table of yours", name));
  if (auto quoted = find_table(connection, name)) return std::move(*quoted);
  throw InputError(fmt::format("no such table: {}", name));
}

std::set<std::string> columns_of(Database db, const std::string& quoted_table) {
  const Statement all = db.prepare("SELECT * FROM " + quoted_table);
  std::set<std::string> columns;
  for (int column = 0; column < all.column_count(); ++column) columns.insert(lower_case(all.column_name(column)));
  return columns;
}

}  // namespace kindb::sql
