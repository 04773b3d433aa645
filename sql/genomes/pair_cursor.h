#pragma once

#include "sql/genomes/pair_job.h"

namespace kindb::sql {

// What tells one pair function from another.
struct PairFunction {
  std::string_view name;
  std::string_view example;
  bool ranked;
  bool direct_only;
  bool takes_among = true;
  std::vector<Column> arguments;  // before the hidden columns that all share
  // Sets the job's inputs and its pairing.
  std::function<void(Connection&, const Call&, PairJob&)> prepare;
};

// Declares the shared columns and arguments, and pushes constraints, order and limit into the engine.
[[nodiscard]] Relation pair_relation(const std::shared_ptr<Connection>& connection, PairFunction function);

}  // namespace kindb::sql
