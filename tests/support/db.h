#pragma once

#include <fmt/format.h>

#include "sql/adapter/database.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb::test {

using Rows = std::vector<std::string>;

// A connection with kindb registered.
class Db {
 public:
  explicit Db(const std::string& path = ":memory:");

  void exec(std::string_view sql) const { db_->execute(sql); }

  // Each row's values joined by '|'. NULL is "NULL", and a BLOB is hexadecimal.
  template <class... Parameters>
  [[nodiscard]] Rows rows(std::string_view sql, const Parameters&... parameters) const {
    sql::Statement statement = db_->prepare(sql);
    return all_rows(statement.with(parameters...));
  }
  template <class... Parameters>
  [[nodiscard]] std::string one(std::string_view sql, const Parameters&... parameters) const {
    return rows(sql, parameters...).at(0);
  }
  [[nodiscard]] int64_t number(std::string_view sql) const { return std::stoll(one(sql)); }
  [[nodiscard]] std::string error(std::string_view sql) const {
    return error_of([&] { exec(sql); });
  }

  // Inserts sketches named `prefix` and their number, all or none.
  void insert(std::string_view table, std::span<const Sketch> sketches, std::string_view prefix = "g") const;
  // Creates a table of 256 buckets and fills it with awkward sketches.
  void fill(std::string_view table, size_t count, uint64_t seed = 1, std::string_view options = "") const;

  const sql::Database* operator->() const { return db_.get(); }

 private:
  static Rows all_rows(sql::Statement& statement);

  std::shared_ptr<sql::Database> db_;
};

constexpr SketchParams kSmall{.buckets = 256};

// All that a table holds, and a search of it, in one line.
std::string digest(const Db& db, std::string_view table);

}  // namespace kindb::test
