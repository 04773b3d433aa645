#include "sql/adapter/function.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "engine/io/file_guard.h"
#include "sql/adapter/sqlite.h"

namespace kindb::sql {
namespace {

// In the order of Function::Trust.
constexpr std::array kFlags{SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, SQLITE_INNOCUOUS,
                            SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, SQLITE_DIRECTONLY};

const Function& function_of(sqlite3_context* context) {
  return *static_cast<const Function*>(sqlite3_user_data(context));
}

thread_local FoundTables* found_tables = nullptr;

// SQLite keeps data with an argument for as long as that is constant, so it is offered to each.
std::shared_ptr<FoundTables> tables_kept_with(sqlite3_context* context, int arguments) {
  using Kept = std::shared_ptr<FoundTables>;
  for (int argument = 0; argument < arguments; ++argument) {
    if (void* kept = sqlite3_get_auxdata(context, argument)) return *static_cast<Kept*>(kept);
  }
  auto tables = std::make_shared<FoundTables>();
  for (int argument = 0; argument < arguments; ++argument)
    sqlite3_set_auxdata(context, argument, new Kept(tables), [](void* kept) { delete static_cast<Kept*>(kept); });
  return tables;
}

void call_function(sqlite3_context* context, int count, sqlite3_value** raw) {
  FoundTables* const callers_tables = found_tables;
  guard(context, [&] {
    const Function& function = function_of(context);
    const auto tables = function.trust == Function::kReadsDb ? tables_kept_with(context, count) : nullptr;
    found_tables = tables.get();
    std::optional<InputScope> inputs;
    if (function.trust == Function::kActs) inputs.emplace();
    std::vector<Value> values;
    for (sqlite3_value* value : std::span(raw, count)) values.emplace_back(value);
    if (std::ranges::none_of(std::span(values).first(function.fewest_arguments), &Value::is_null)) {
      function.call({values}, Result(context));
    } else if (function.trust == Function::kActs) {
      throw SqlError(SqlError::kError,
                     std::string(function.name) + " was given NULL; call it as in: " + std::string(function.example));
    }
  });
  found_tables = callers_tables;
}

void add_to_aggregate(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  guard(context, [&] {
    auto** state = static_cast<Aggregate**>(sqlite3_aggregate_context(context, sizeof(Aggregate*)));
    if (state == nullptr) throw std::bad_alloc();
    if (*state == nullptr) *state = function_of(context).make_aggregate().release();
    (*state)->add(Value(values[0]));
  });
}

void finish_aggregate(sqlite3_context* context) {
  auto** state = static_cast<Aggregate**>(sqlite3_aggregate_context(context, 0));
  if (const std::unique_ptr<Aggregate> aggregate{state != nullptr ? *state : nullptr}) {
    guard(context, [&] { aggregate->finish(Result(context)); });
  }
}

}  // namespace

FoundTables* tables_found_by_this_call() { return found_tables; }

void register_function(Database db, const Function& function) {
  const bool aggregates = function.make_aggregate != nullptr;
  for (int count = function.fewest_arguments; count <= function.most_arguments; ++count) {
    check(db.raw(),
          sqlite3_create_function_v2(
              db.raw(), std::string(function.name).c_str(), count, SQLITE_UTF8 | kFlags.at(function.trust),
              new Function(function), aggregates ? nullptr : call_function, aggregates ? add_to_aggregate : nullptr,
              aggregates ? finish_aggregate : nullptr, [](void* owned) { delete static_cast<Function*>(owned); }));
  }
}

}  // namespace kindb::sql
