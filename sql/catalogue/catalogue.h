// A database file and its store, as one connection sees them. Nothing here is particular to a kind of collection.
//
// SQLite is the only commit point. The table kindb_segments says which stored segments count, and how many of their
// records; it follows every rollback. A segment is written, whole and durable, before the transaction that lists it
// commits, and is deleted only when no reader can have a snapshot that lists it.
#pragma once

#include <set>

#include "sql/connection/connection.h"
#include "storage/segment.h"

namespace kindb::sql {

// Part 0 of every segment. A record's number is its own for good, so merging segments changes no table's rows.
struct RecordKey {
  int64_t number;
  int64_t id;
};

struct Record {
  RecordKey key;
  std::vector<std::byte> bytes;
};

// How one collection lays out its records, and what it derives from them, in the parts after the first.
class SegmentFormat {
 public:
  virtual ~SegmentFormat() = default;

  // Whether a segment mixes its records beyond telling apart. It then cannot be merged, nor ignore slots that were
  // rolled back, so it is stored only at a commit, with just the records that are then listed.
  [[nodiscard]] virtual bool blends_records() const { return false; }
  [[nodiscard]] virtual size_t most_records() const = 0;
  virtual void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const = 0;
  [[nodiscard]] virtual Bytes read(const storage::Segment& segment, size_t slot) const = 0;
  // Parts from this one on can be made again from the records.
  [[nodiscard]] virtual size_t first_derived_part() const = 0;
};

// A segment that this connection is still filling. It may hold records that a rollback has since disowned.
struct Draft {
  int64_t collection;
  storage::SegmentName name;
  std::shared_ptr<const SegmentFormat> format;
  std::vector<std::shared_ptr<const Record>> records;
  size_t bytes = 0;
  bool stored = false;  // as it is now, by a commit that may yet fail; only if its records blend

  void keep_first(size_t count) {
    for (; records.size() > count; records.pop_back(), stored = false) bytes -= records.back()->bytes.size();
  }
};

// A stored segment, and what a collection has built over it.
struct OpenSegment {
  int64_t collection;
  std::shared_ptr<const storage::Segment> stored;
  std::shared_ptr<const void> view;
};

class Catalogue {
 public:
  Catalogue(Connection& connection, std::string schema, std::string path);

  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] const std::string& schema() const { return schema_; }
  // Empty for a temporary or in-memory database.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] storage::Store& store() { return store_; }
  // `table` with this schema, quoted.
  [[nodiscard]] std::string qualify(std::string_view table) const;

  // Whoever may read or write the catalogue may do the same with its store, and nobody else.
  [[nodiscard]] mode_t file_mode() const;
  // Keeps the database's present snapshot for as long as the statement lives.
  [[nodiscard]] Statement hold_snapshot() const;

  // Whether the file has ever held a collection.
  [[nodiscard]] bool exists() const;
  void create_if_missing();
  // Throws if the catalogue is of a newer format, or was opened with a shared cache.
  [[nodiscard]] storage::Id id() const;
  [[nodiscard]] std::set<storage::Id> listed_segments() const;
  [[noreturn]] void throw_damaged(std::string_view what) const;

  // Forgets what was read from a store that has since been replaced, overwritten or truncated.
  void revalidate();
  OpenSegment& open(int64_t collection, const storage::Id& segment);
  // Closes the collection's segments but these, once their readers have finished.
  void keep_only(int64_t collection, const std::set<storage::Id>& segments);
  // One slot a collection, for whatever spans its segments. It is emptied whenever that could keep dead ones open.
  std::shared_ptr<const void>& cached(int64_t collection) { return cached_[collection]; }

  [[nodiscard]] Draft* draft(const storage::Id& segment);
  // A collection's listed draft is always its last segment, so any other was rolled back, and is dropped.
  Draft& add_draft(int64_t collection, std::shared_ptr<const SegmentFormat> format);
  void store_draft(const storage::Id& segment);
  // Before each attempt to commit.
  void store_drafts();
  // Before a collection is dropped, after which it hears of no commit.
  void prepare_to_drop(int64_t collection);
  void write_segment(const storage::SegmentName& name, const SegmentFormat& format, std::span<const RecordKey> keys,
                     std::span<const Bytes> records);

  // Call before a transaction changes kindb_segments, while that still shows the last commit: it is then that dead
  // segments are freed. Returns whether this is the collection's first change in the transaction.
  bool begin_write(int64_t collection);
  // Throws unless the store has every listed segment. Checks once a transaction.
  void require_whole_store();
  void end_transaction() noexcept;

  struct Garbage {
    std::vector<storage::SegmentName> segments;
    size_t bytes = 0;
    size_t live_bytes = 0;
    size_t foreign_bytes = 0;  // of other catalogues; never deleted
    std::optional<storage::SegmentName> missing;
  };
  // The stored segments that the catalogue, as this connection sees it, does not list and no cursor here is reading.
  [[nodiscard]] Garbage find_garbage();
  // Whether a commit is durable, as it must be before the segments it dropped are deleted.
  [[nodiscard]] bool commits_durably() const;
  [[nodiscard]] bool uses_wal() const;
  // Whether each table has as many rows as live records. If not, the catalogue is damaged, and what it seems to have
  // dropped may be what a repair needs.
  [[nodiscard]] bool rows_match_records();
  void delete_garbage(const Garbage& garbage);

  // For a copy of `source`: reads the segments that it lists from its store, until those still listed are copied.
  void borrow_segments_from(Catalogue& source);
  void copy_borrowed_segments();

 private:
  void require_private_cache() const;
  void write_draft(const Draft& draft);
  void store_blended_draft(const storage::Id& segment);
  void sweep();
  void forget_store();

  Connection& connection_;
  std::string schema_;
  std::string path_;
  storage::Store store_;
  std::map<storage::Id, OpenSegment> open_;
  std::map<storage::Id, std::weak_ptr<const storage::Segment>> closing_;
  std::map<int64_t, std::shared_ptr<const void>> cached_;
  std::map<storage::Id, Draft> drafts_;
  std::set<int64_t> changed_collections_;
  // A drop may still be undone, and must not be swept, until the next commit changes the data version.
  std::optional<uint32_t> version_at_drop_;
  bool store_is_whole_ = false;
  bool store_lost_ = false;
  Catalogue* lender_ = nullptr;
  std::set<storage::Id> borrowed_;
};

// Throws SqlError unless `value` holds an id.
[[nodiscard]] storage::Id id_from(Value value, const Catalogue& catalogue);

}  // namespace kindb::sql
