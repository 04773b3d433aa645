// A database file and its store, as one connection sees them. Nothing here is particular to a kind of collection.
//
// SQLite is the only commit point. The table kindb_segments says which stored segments count, and how many of their
// records; it follows every rollback. A segment is written, whole and durable, before the transaction that lists it
// commits, and is deleted only when no reader can have a snapshot that lists it.
#pragma once

#include <set>

#include "sql/catalogue/drafts.h"

namespace kindb::sql {

// A stored segment, and what a collection has built over it.
struct OpenSegment {
  int64_t collection;
  std::shared_ptr<const storage::Segment> stored;
  std::shared_ptr<const void> view;
};

// Belongs to its connection, and is used only from that connection's callbacks. Damage is a StoreError.
class Catalogue {
 public:
  Catalogue(Connection& connection, std::string schema, std::string path);

  // The connection's catalogue for a schema. Throws InputError if there is no such schema.
  [[nodiscard]] static std::shared_ptr<Catalogue> of(Connection& connection, const std::string& schema);

  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] const std::string& schema() const { return schema_; }
  // Empty for a temporary or in-memory database.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] storage::Store& store() { return store_; }
  [[nodiscard]] Drafts& drafts() { return drafts_; }
  // `table` with this schema, quoted.
  [[nodiscard]] std::string qualify(std::string_view table) const;
  // Prepares `sql`, in which {0} stands for this schema.
  [[nodiscard]] Statement prepare(std::string_view sql) const;
  // The same, stepped to its first row, of which there must be one.
  [[nodiscard]] Statement first_row(std::string_view sql) const;
  // Keeps the database's present snapshot for as long as the statement lives.
  [[nodiscard]] Statement hold_snapshot() const { return first_row("SELECT count(*) FROM {0}.sqlite_master"); }
  [[nodiscard]] bool uses_wal() const { return first_row("PRAGMA {0}.journal_mode")[0].text() == "wal"; }
  // The catalogue's permissions, which its store and its copies get too.
  [[nodiscard]] mode_t file_mode() const;

  // Whether the file has ever held a collection.
  [[nodiscard]] bool exists() const;
  void create_if_missing();
  // Throws if the catalogue is of a newer format, or was opened with a shared cache.
  [[nodiscard]] storage::Id id() const;
  [[nodiscard]] storage::Id id_from(Value value) const;
  [[nodiscard]] std::set<storage::Id> listed_segments() const;
  [[nodiscard]] size_t listed_records(const storage::Id& segment) const;
  [[noreturn]] void throw_damaged(std::string_view what) const;

  // Forgets what was read from a store that has since been replaced, overwritten or truncated.
  void revalidate();
  OpenSegment& open(int64_t collection, const storage::Id& segment);
  // Closes the segments that are not `listed`: those of one collection, or of all. A cursor may go on reading one.
  void close_unlisted(std::optional<int64_t> collection, const std::set<storage::Id>& listed);
  [[nodiscard]] bool is_still_read(const storage::Id& closed_segment) const {
    return closing_.contains(closed_segment);
  }
  // Where a collection keeps its snapshot. The slot is emptied whenever it could keep dead segments open.
  std::shared_ptr<const void>& snapshot_slot(int64_t collection) { return snapshots_[collection]; }
  // For a copy of `source`: the segments that the source lists will be opened in its store.
  void borrow_segments_from(Catalogue& source);

  // Call before a transaction changes kindb_segments, while that still shows the last commit: it is then that dead
  // segments are freed. Returns whether this is the collection's first change in the transaction.
  bool begin_write(int64_t collection);
  // Throws unless the store has every listed segment. Checks once a transaction.
  void require_whole_store();
  void write_segment(const storage::SegmentName& name, const SegmentFormat& format, std::span<const RecordKey> keys,
                     std::span<const Bytes> records);
  // Call before a collection is dropped, after which SQLite tells it of no commit.
  void prepare_to_drop(int64_t collection);
  void end_transaction() noexcept;

 private:
  void forget_store();

  Connection& connection_;
  std::string schema_;
  std::string path_;
  storage::Store store_;
  Drafts drafts_{*this};
  std::map<storage::Id, OpenSegment> open_;
  std::map<storage::Id, std::weak_ptr<const storage::Segment>> closing_;
  std::map<int64_t, std::shared_ptr<const void>> snapshots_;
  std::set<int64_t> changed_collections_;
  // A drop may still be undone, and must not be swept, until the next commit changes the data version.
  std::optional<uint32_t> version_at_drop_;
  bool store_is_whole_ = false;
  bool store_lost_ = false;
  std::map<storage::Id, storage::Store*> borrowed_;
};

}  // namespace kindb::sql
