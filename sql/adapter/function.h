#pragma once

#include <functional>

#include "sql/adapter/database.h"

namespace kindb::sql {

struct Arguments {
  std::span<const Value> values;

  // NULL past the end.
  Value operator[](size_t index) const { return index < values.size() ? values[index] : Value(); }
  [[nodiscard]] size_t size() const { return values.size(); }
};

class Aggregate {
 public:
  virtual ~Aggregate() = default;
  virtual void add(Value value) = 0;
  virtual void finish(Result result) = 0;
};

// If a required argument is NULL the result is NULL, unless the function acts, when it is an error.
struct Function {
  enum Trust : uint8_t {
    kPure,       // depends on its arguments alone
    kReadsDb,    // also on the database; views may use it
    kReadsFile,  // no view or trigger may use it; constant arguments are evaluated once a statement
    kActs,       // no view or trigger may use it
  };

  std::string_view name;
  std::string_view example;
  int fewest_arguments;
  int most_arguments;
  Trust trust;
  std::function<void(Arguments, Result)> call;
  // Instead of `call`, for an aggregate of one argument. With no rows it is NULL.
  std::function<std::unique_ptr<Aggregate>()> make_aggregate = nullptr;
};

void register_function(Database db, const Function& function);

// Where the running kReadsDb function can keep a table's name, as given and as found, for its statement's later rows.
// Null if no such function is running on this thread.
using FoundTables = std::map<std::string, std::optional<std::string>, std::less<>>;
[[nodiscard]] FoundTables* tables_found_by_this_call();

}  // namespace kindb::sql
