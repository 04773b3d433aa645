// SQLite starts the inner side of a join again for each outer row, and builds no index over a virtual table.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "sql/adapter/relation.h"

namespace kindb::sql {

// Stands between SQLite and a table function's cursor, which it borrows. A call streams the first time that it is made.
// If it is made again, its rows are kept in a temporary file, indexed by Call::lookups, and are read from there.
class KeptRows final : public Cursor {
 public:
  KeptRows(Database db, Cursor& source) : db_(db), source_(source) {}

  // The cursor to start with this call: the source, or this one.
  [[nodiscard]] Cursor& cursor_for(const Call& call);

  void start(const Call& call) override;
  bool next() override { return rows_.step(); }
  void column(int column, Result result) override { result.set(rows_[kFirstColumn + column]); }
  [[nodiscard]] std::optional<int64_t> row_key() const override { return rows_[kRowKey].integer(); }

 private:
  enum KeptColumn : uint8_t { kCall, kLookupKey, kRowKey, kFirstColumn };

  void forget_calls();
  void open_file(std::span<const Column> columns);
  void keep(const Call& call, int64_t number);

  Database db_;
  Cursor& source_;
  std::map<std::string, std::optional<int64_t>> calls_;  // by identity; with a number once the rows are kept
  size_t identity_bytes_ = 0;
  int64_t calls_kept_ = 0;
  int64_t chosen_call_ = 0;
  std::shared_ptr<Database> file_;
  Statement rows_;
};

}  // namespace kindb::sql
