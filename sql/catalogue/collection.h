#pragma once

#include "sql/adapter/relation.h"
#include "sql/catalogue/record_log.h"
#include "sql/connection/table_names.h"

namespace kindb::sql {

using Options = std::map<std::string, std::string, std::less<>>;

// What every kind of collection shares: a table X with its options in X_config, its rows in X_rows, and a record in
// the store for each row. X_rows has at least the columns `id` and `record`.
class Collection : public Table, public std::enable_shared_from_this<Collection> {
 public:
  // The last column of each kind's relation. Its cursors pass their Call to answer_lookup first.
  static constexpr Column kHandleColumn{"kindb_handle", "", Column::kOptional};

  Collection(std::shared_ptr<Connection> connection, const std::string& schema, std::string name);

  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] Catalogue& catalogue() const { return *catalogue_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& rows_table() const { return rows_table_; }
  [[nodiscard]] StatementCache& sql() { return sql_; }
  // These two read the options at first use, so that a table whose files are damaged can still be opened and dropped.
  [[nodiscard]] const Options& options();
  [[nodiscard]] RecordLog& log();

  [[nodiscard]] virtual std::string_view kind() const = 0;
  // The options as CREATE VIRTUAL TABLE takes them.
  [[nodiscard]] virtual std::string describe() = 0;
  // Throws if the options do not fit the stored segments.
  virtual void open_segments() = 0;
  // What a message calls a row.
  [[nodiscard]] virtual std::string label(int64_t id) = 0;

  // Whether `call` came from OpenCollection, in which case the cursor yields one row of NULLs.
  bool answer_lookup(const Call& call);

  void create(std::span<const std::string_view> options) final;
  void destroy() final;
  void rename(std::string_view name) final;
  void remove(int64_t id) override;
  void sync() final { catalogue_->store_drafts(); }
  void end_transaction() noexcept final { catalogue_->end_transaction(); }

 protected:
  // Checks the options as typed, and returns all that are to be kept, defaults included.
  [[nodiscard]] virtual Options settle(const Options& typed) = 0;
  // The definitions of X_rows' columns other than `id` and `record`.
  [[nodiscard]] virtual std::string_view row_columns() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const SegmentFormat> make_format() = 0;

 private:
  std::shared_ptr<Connection> connection_;
  std::shared_ptr<Catalogue> catalogue_;
  std::string name_;
  std::string rows_table_;
  StatementCache sql_;
  Options options_;
  std::optional<RecordLog> log_;
};

// A collection found by name, as find_table finds it. While this lives the table cannot be dropped, and its database is
// read from one snapshot.
class OpenCollection {
 public:
  // `name` may begin with a schema. Throws InputError if it is no kindb table.
  OpenCollection(Connection& connection, std::string_view name);

  // Every collection in a schema, by name.
  static std::vector<OpenCollection> all_in(Catalogue& catalogue);

  Collection* operator->() const { return collection_.get(); }
  [[nodiscard]] Collection& get() const { return *collection_; }

 private:
  OpenCollection() = default;
  bool open(Connection& connection, const std::string& quoted_name);

  std::shared_ptr<Collection> collection_;
  Statement reading_;
};

// The same for one kind of collection. Throws InputError if the table is of another.
template <class Kind>
class Open {
 public:
  Open(Connection& connection, std::string_view name) : collection_(connection, name) {
    if (collection_->kind() != Kind::kKind) {
      throw InputError(std::string(name)
                           .append(" is a ")
                           .append(collection_->kind())
                           .append(" table, not a ")
                           .append(Kind::kKind)
                           .append(" table"));
    }
  }

  Kind* operator->() const { return &**this; }
  Kind& operator*() const { return static_cast<Kind&>(collection_.get()); }

 private:
  OpenCollection collection_;
};

}  // namespace kindb::sql
