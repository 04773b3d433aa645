#include "sql/adapter/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/error.h"

namespace kindb::sql {
namespace {

struct Comparison {
  unsigned char code;
  std::string_view symbol;
};
// In the order of Constraint::Operator.
constexpr std::array<Comparison, 5> kComparisons{{{SQLITE_INDEX_CONSTRAINT_EQ, "="},
                                                  {SQLITE_INDEX_CONSTRAINT_LT, "<"},
                                                  {SQLITE_INDEX_CONSTRAINT_LE, "<="},
                                                  {SQLITE_INDEX_CONSTRAINT_GT, ">"},
                                                  {SQLITE_INDEX_CONSTRAINT_GE, ">="}}};
constexpr std::string_view kIn = " IN", kOrderBy = "ORDER BY ", kDescending = " DESC", kLimit = "LIMIT",
                           kOffset = "OFFSET";
// The plan's number holds a bit for each of the first columns that is used. Its text has a step for any later one.
constexpr int kColumnsInNumber = 31;
constexpr std::string_view kUses = "USES ";

int column_named(std::span<const Column> columns, std::string_view name) {
  return static_cast<int>(std::ranges::find(columns, name, &Column::name) - columns.begin());
}

// Set from when a statement is sent back to be planned again until it runs. SQLite does both on the same thread.
thread_local bool planning_without_text = false;

bool is_numeric(const Column& column) { return column.type == "INTEGER" || column.type == "REAL"; }

class Planner {
 public:
  Planner(const Relation& relation, bool is_table, sqlite3_index_info& info)
      : relation_(relation), is_table_(is_table), info_(info) {}

  int plan() {
    for (int column = kColumnsInNumber; column < std::ssize(relation_.columns); ++column) {
      if ((info_.colUsed >> column & 1) != 0) add(std::string(kUses).append(relation_.columns[column].name));
    }
    if (!pass_arguments()) return SQLITE_CONSTRAINT;
    for (int i = 0; i < info_.nConstraint; ++i) pass_constraint(i);
    const bool limited = !is_table_ && pass_limit();
    pass_order(limited);
    // A search that seems cheap ends up in the inner loop of a join. SQLite also plans each arm of an OR without the
    // arguments, which must lose, but not fail.
    // A function that can look rows up costs less, so that it does so wherever it must be the inner loop.
    const double whole_cost = is_table_ ? 1e6 : 1e12;
    const double narrowed_cost = !is_table_ ? whole_cost / 2 : unique_ ? 10 : 1e4;
    info_.estimatedCost = !complete_ ? 1e99 : narrowed_ ? narrowed_cost : whole_cost;
    info_.estimatedRows = !is_table_ ? 100 : unique_ ? 1 : narrowed_ ? 1000 : 100000;
    info_.idxNum = static_cast<int>(info_.colUsed & INT32_MAX);
    info_.idxStr = sqlite3_mprintf("%s", text_.c_str());
    info_.needToFreeIdxStr = 1;
    return info_.idxStr != nullptr ? SQLITE_OK : SQLITE_NOMEM;
  }

 private:
  [[nodiscard]] int column_at(int index) const { return index < 0 && is_table_ ? 0 : index; }

  void add(std::string_view step) { text_.append(text_.empty() ? "" : ",").append(step); }

  void pass(int constraint, std::string_view name, std::string_view symbol) {
    info_.aConstraintUsage[constraint].argvIndex = ++passed_;
    add(std::string(name).append(symbol));
  }

  bool pass_arguments() {
    for (int column = 0; column < std::ssize(relation_.columns); ++column) {
      const Column& argument = relation_.columns[column];
      if (!argument.is_argument()) continue;
      int usable = -1;
      bool present = false;
      for (int i = info_.nConstraint - 1; i >= 0; --i) {
        if (info_.aConstraint[i].iColumn != column || info_.aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
        present = true;
        if (info_.aConstraint[i].usable != 0) usable = i;
      }
      if (usable < 0) {
        if (present) return false;
        complete_ = complete_ && argument.is_optional();
        continue;
      }
      const bool list = argument.role == Column::kRequiredList && sqlite3_vtab_in(&info_, usable, 1) != 0;
      pass(usable, argument.name, list ? kIn : "=");
      info_.aConstraintUsage[usable].omit = 1;
    }
    return true;
  }

  void pass_constraint(int i) {
    const auto& constraint = info_.aConstraint[i];
    const auto* comparison = std::ranges::find(kComparisons, constraint.op, &Comparison::code);
    if (constraint.usable == 0 || comparison == kComparisons.end() || column_at(constraint.iColumn) < 0) return;
    const Column& column = relation_.columns[column_at(constraint.iColumn)];
    if (column.is_argument() || (planning_without_text && !is_numeric(column))) return;
    const bool equality = constraint.op == SQLITE_INDEX_CONSTRAINT_EQ;
    if (!column.takes_constraints()) {
      if (equality && !is_table_) pass_lookup(i, column);
      return;
    }
    if (column.type == "TEXT" && (!equality || sqlite3_stricmp(sqlite3_vtab_collation(&info_, i), "BINARY") != 0))
      return;
    // An IN list that is not taken whole would run the search once for each of its values.
    const bool list = column.role != Column::kKey && sqlite3_vtab_in(&info_, i, 1) != 0;
    pass(i, column.name, list ? kIn : comparison->symbol);
    unique_ = unique_ || (equality && column.role >= Column::kKey);
    narrowed_ = narrowed_ || is_table_ || (equality && may_be_a_join(i));
  }

  [[nodiscard]] bool may_be_a_join(int constraint) const {
    sqlite3_value* literal = nullptr;
    return sqlite3_vtab_in(&info_, constraint, -1) == 0 &&
           sqlite3_vtab_rhs_value(&info_, constraint, &literal) != SQLITE_OK;
  }

  void pass_lookup(int constraint, const Column& column) {
    const std::string collation = lower_case(sqlite3_vtab_collation(&info_, constraint));
    if (!may_be_a_join(constraint) || (collation != "binary" && collation != "nocase" && collation != "rtrim")) return;
    pass(constraint, column.name, "=");
    narrowed_ = true;
  }

  // LIMIT is never omitted: SQLite then drops terms that it did not show us.
  bool pass_limit() {
    const int before = passed_;
    for (int i = 0; i < info_.nConstraint && relation_.gives_order; ++i) {
      if (info_.aConstraint[i].usable == 0) continue;
      if (info_.aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_LIMIT) pass(i, kLimit, "");
      if (info_.aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_OFFSET) pass(i, kOffset, "");
    }
    return passed_ != before;
  }

  void pass_order(bool limited) {
    std::vector<OrderTerm> order;
    for (const auto& term : std::span(info_.aOrderBy, info_.nOrderBy))
      order.push_back({column_at(term.iColumn), term.desc != 0});
    if (order.empty() || !relation_.gives_order || !relation_.gives_order(order, limited)) return;
    info_.orderByConsumed = 1;
    for (const OrderTerm& term : order) {
      add(fmt::format("{}{}{}", kOrderBy, relation_.columns[term.column].name, term.descending ? kDescending : ""));
    }
  }

  const Relation& relation_;
  bool is_table_;
  sqlite3_index_info& info_;
  std::string text_;
  int passed_ = 0;
  bool complete_ = true;
  bool unique_ = false;
  bool narrowed_ = false;
};

std::vector<OwnedValue> values_of(sqlite3_value* given, bool list) {
  std::vector<OwnedValue> values;
  sqlite3_value* value = given;
  int status = list ? sqlite3_vtab_in_first(given, &value) : SQLITE_OK;
  for (; status == SQLITE_OK; status = list ? sqlite3_vtab_in_next(given, &value) : SQLITE_DONE) {
    if (!Value(value).is_null()) values.emplace_back(Value(value));
  }
  if (status != SQLITE_DONE) throw SqlError(status, sqlite3_errstr(status));
  return values;
}

}  // namespace

int choose_plan(const Relation& relation, bool is_table, sqlite3_index_info& info) {
  return Planner(relation, is_table, info).plan();
}

std::optional<Call> read_plan(const Relation& relation, int columns_used, std::string_view plan,
                              std::span<sqlite3_value*> values) {
  planning_without_text = false;
  Call call;
  call.columns = relation.columns;
  call.arguments.resize(relation.columns.size());
  call.columns_used = columns_used;
  for (size_t next = 0; !plan.empty();) {
    std::string_view step = plan.substr(0, plan.find(','));
    plan.remove_prefix(std::min(plan.size(), step.size() + 1));
    if (step.starts_with(kUses)) {
      call.columns_used |= uint64_t{1} << column_named(call.columns, step.substr(kUses.size()));
      continue;
    }
    if (step.starts_with(kOrderBy)) {
      step.remove_prefix(kOrderBy.size());
      call.order.push_back({column_named(call.columns, step.substr(0, step.find(' '))), step.ends_with(kDescending)});
      continue;
    }
    sqlite3_value* value = values[next++];
    if (step == kLimit || step == kOffset) {
      constexpr int64_t kMost = INT64_MAX / 4;
      const int64_t count = Value(value).integer();
      call.limit = call.limit.value_or(0) + (count >= 0 ? std::min(count, kMost) : step == kLimit ? kMost : 0);
      continue;
    }
    if (void* pointer = Value(value).pointer(Call::kPointerTag)) {
      call.pointer = pointer;
      continue;
    }
    const size_t name_length = step.find_first_of(" =<>");
    const int column = column_named(call.columns, step.substr(0, name_length));
    const std::string_view symbol = step.substr(name_length);
    std::vector<OwnedValue> given = values_of(value, symbol == kIn);
    if (given.empty()) return std::nullopt;
    if (call.columns[column].is_argument()) {
      call.arguments[column] = std::move(given);
    } else {
      const auto comparison =
          symbol == kIn ? 0 : std::ranges::find(kComparisons, symbol, &Comparison::symbol) - kComparisons.begin();
      auto& all = call.columns[column].takes_constraints() ? call.constraints : call.lookups;
      all.push_back({column, static_cast<Constraint::Operator>(comparison), std::move(given), symbol == kIn});
    }
  }
  for (size_t column = 0; column < call.columns.size(); ++column) {
    const Column& argument = call.columns[column];
    if (argument.is_argument() && !argument.is_optional() && call.arguments[column].empty()) {
      throw InputError(fmt::format(
          "{} needs its `{}` argument, as in: {} (to the right of a RIGHT or FULL JOIN, call it in a subquery)",
          relation.name, argument.name, relation.example));
    }
  }
  return call;
}

const std::vector<RunningStatement>& CallCheck::running() {
  if (!running_) running_ = running_statements(db_);
  return *running_;
}

void CallCheck::apply(const Relation& relation, bool is_table, Call& call) {
  if (!is_table) refuse_unset_options(relation, call);
  // SQLite does not say which collation a subquery's list brings, so it must compare such a list itself.
  std::erase_if(call.constraints, [&](const Constraint& constraint) {
    return constraint.is_list && !is_numeric(call.columns[constraint.column]) &&
           std::ranges::any_of(running(), &RunningStatement::has_collation_in_list);
  });
  for (const auto* constraints : {&call.constraints, &call.lookups}) {
    for (const Constraint& constraint : *constraints) {
      if (!constraint.is_list && !is_numeric(call.columns[constraint.column]))
        plan_again_if_from_row_value(call.columns[constraint.column], constraint.values[0]);
    }
  }
}

// SQLite does not pass on a condition in the WHERE of a LEFT JOIN, or under OR. It filters the rows by it instead,
// which would silently lose them. All that shows here is a statement that names an option without setting it.
void CallCheck::refuse_unset_options(const Relation& function, const Call& call) {
  for (int number = 0; number < std::ssize(call.columns); ++number) {
    const Column& option = call.columns[number];
    if (!option.is_optional() || !call.uses(number) || !call.arguments[number].empty()) continue;
    if (call.pointer != nullptr && option.type.empty()) continue;  // it was set to that pointer
    const auto hides_it = [&](const RunningStatement& statement) {
      return statement.may_hide_equality_on(option.name);
    };
    if (option.role == Column::kDefaulted && std::ranges::none_of(running(), hides_it)) continue;
    throw InputError(fmt::format(
        "{0}'s option `{1}` is named but not set; write `AND {1} = ...` in WHERE or, for a LEFT JOIN, in its ON clause",
        function.name, option.name));
  }
}

// For `(name, x) IN (SELECT ...)`, SQLite offers the planner what looks like a join on `name`, and then keeps only rows
// with exactly the value's text, whatever the subquery's collation or affinity. So that offer must be declined, yet it
// can be recognised only now. SQLITE_SCHEMA makes SQLite plan the statement again and rerun it.
void CallCheck::plan_again_if_from_row_value(const Column& column, Value value) {
  if (sqlite3_value_frombind(value.raw()) != 0) return;
  if (!row_value_statement_)
    row_value_statement_ = std::ranges::find_if(running(), &RunningStatement::has_row_value_in);
  if (*row_value_statement_ == running().end()) return;
  const RunningStatement& statement = **row_value_statement_;
  if (value.type() == Value::Type::kText && !statement.has("collate")) return;
  planning_without_text = statement.can_start_again;
  throw SqlError(statement.can_start_again ? SQLITE_SCHEMA : SQLITE_ERROR,
                 fmt::format("a row-value IN cannot compare {0} correctly in this statement; write +{0}", column.name));
}

const std::vector<OwnedValue>& Call::list(std::string_view argument) const {
  return arguments.at(column_named(columns, argument));
}

Value Call::operator[](std::string_view argument) const {
  const auto column = static_cast<size_t>(column_named(columns, argument));
  return column < arguments.size() && !arguments[column].empty() ? Value(arguments[column][0].raw()) : Value();
}

std::string Call::fingerprint() const {
  std::string all;
  for (const auto& values : arguments) {
    for (const Value& value : values) all += value.fingerprint();
    all += ';';
  }
  return all;
}

}  // namespace kindb::sql
