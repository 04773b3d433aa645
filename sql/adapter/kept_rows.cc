#include "sql/adapter/kept_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "sql/adapter/function.h"

namespace kindb::sql {
namespace {

// Equal for values that SQLite may take as equal, under any affinity and any of its own collations. It compares the
// rows again, so a false match does no harm.
int64_t lookup_key(std::span<const Value> values) {
  size_t key = 0;
  for (const Value& value : values) {
    const std::optional<double> number = value.as_number();
    const std::string_view text = number ? "" : value.text();
    // A real keeps 15 digits when it becomes text. Adding zero removes the sign of -0.
    key = 31 * key + std::hash<std::string>()(number ? fmt::format("{:.15g}", *number + 0.0)
                                                     : lower_case(text.substr(0, text.find_last_not_of(' ') + 1)));
  }
  return static_cast<int64_t>(key);
}

// Everything that decides which rows the function gives, and which of their columns are kept.
std::string identity_of(const Call& call) {
  std::string identity = fmt::format("{}{}", call.fingerprint(), call.columns_used);
  for (const Constraint& lookup : call.lookups) identity += fmt::format(",{}", lookup.column);
  for (const Constraint& constraint : call.constraints) {
    identity += fmt::format(";{} {} ", constraint.column, static_cast<int>(constraint.comparison));
    for (const Value& value : constraint.values) identity += value.fingerprint();
  }
  return identity;
}

// A cursor that takes constraints has a quicker way to repeat itself, unless a join looks up another column.
bool is_worth_keeping(const Call& call) {
  const auto takes_constraints = [](const Column& column) { return column.takes_constraints(); };
  return call.order.empty() && (!call.lookups.empty() || std::ranges::none_of(call.columns, takes_constraints));
}

}  // namespace

Cursor& KeptRows::cursor_for(const Call& call) {
  constexpr size_t kMostIdentityBytes = 8 << 20;
  constexpr size_t kBytesPerEntry = 100;
  if (!is_worth_keeping(call)) return source_;
  if (identity_bytes_ > kMostIdentityBytes) forget_calls();
  const auto [known, is_new] = calls_.try_emplace(identity_of(call));
  if (is_new) {
    identity_bytes_ += known->first.size() + kBytesPerEntry;
    return source_;
  }
  if (!known->second) {
    keep(call, ++calls_kept_);
    known->second = calls_kept_;
  }
  chosen_call_ = *known->second;
  return *this;
}

void KeptRows::start(const Call& call) {
  std::vector<Value> wanted;
  for (const Constraint& lookup : call.lookups) wanted.emplace_back(lookup.values[0].raw());
  rows_.with(chosen_call_, lookup_key(wanted));
}

void KeptRows::forget_calls() {
  calls_.clear();
  identity_bytes_ = 0;
  rows_ = {};
  file_.reset();
}

// A cursor gives its values only to SQLite, so they reach the file through a function.
void KeptRows::open_file(std::span<const Column> columns) {
  file_ = Database::open("", /*create=*/true);
  const auto cell = [this, columns](Arguments arguments, Result result) {
    const auto column = static_cast<int>(arguments[0].integer());
    columns[column].give != nullptr ? columns[column].give(source_, result) : source_.column(column, result);
  };
  // Pure enough: each row is a new run of the statement that calls it.
  register_function(*file_, {"cell", "", 1, 1, Function::kPure, cell});
  register_function(*file_, {"lookup_key", "", 0, static_cast<int>(columns.size()), Function::kPure,
                             [](Arguments values, Result result) { result.set(lookup_key(values.values)); }});
  std::string names;
  for (size_t column = 0; column < columns.size(); ++column) names += fmt::format(", c{}", column);
  file_->execute(fmt::format(
      "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; BEGIN; CREATE TABLE kept(call, key, row_key{})", names));
  rows_ = file_->prepare("SELECT * FROM kept WHERE call = ? AND key = ?");
}

void KeptRows::keep(const Call& call, int64_t number) {
  constexpr int64_t kRowsBetweenPolls = 4096;
  if (!file_) open_file(call.columns);
  rows_.reset();
  std::string keys;
  for (const Constraint& lookup : call.lookups)
    keys += fmt::format("{}cell({})", keys.empty() ? "" : ", ", lookup.column);
  std::string cells;
  for (int column = 0; column < std::ssize(call.columns); ++column)
    cells += call.uses(column) && call.arguments[column].size() != 1 ? fmt::format(", cell({})", column) : ", NULL";
  Statement insert = file_->prepare(fmt::format("INSERT INTO kept VALUES (?, lookup_key({}), ?{})", keys, cells));
  source_.start(call);
  for (int64_t row = 0; source_.next(); ++row) {
    insert.with(number, source_.row_key().value_or(row)).step();
    if ((row + 1) % kRowsBetweenPolls == 0) db_.check_interrupt();
  }
  // Sorting the first call's rows at once is quicker than indexing them one by one.
  file_->execute("CREATE INDEX IF NOT EXISTS by_key ON kept(call, key)", [this] { db_.check_interrupt(); });
}

}  // namespace kindb::sql
