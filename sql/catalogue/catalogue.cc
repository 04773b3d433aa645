#include "sql/catalogue/catalogue.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "sql/catalogue/stand_in.h"
#include "storage/error.h"

namespace kindb::sql {

storage::Id id_from(Value value, const Catalogue& catalogue) {
  storage::Id id{};
  if (value.type() != Value::Type::kBlob || value.blob().size() != id.size())
    catalogue.throw_damaged("an id is malformed");
  std::ranges::copy(value.blob(), id.begin());
  return id;
}

// The store's path is derived, never recorded, or a copy of the catalogue would sweep the original's store.
Catalogue::Catalogue(Connection& connection, std::string schema, std::string path)
    : connection_(connection),
      schema_(std::move(schema)),
      path_(std::move(path)),
      store_(path_.empty() ? "" : path_ + "-store", [this] { return file_mode(); }, [this] { connection_.poll()(); }) {}

std::string Catalogue::qualify(std::string_view table) const { return quote_name(schema_) + '.' + quote_name(table); }

mode_t Catalogue::file_mode() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 ? status.st_mode & 0666 : 0600;
}

Statement Catalogue::hold_snapshot() const {
  Statement reading = connection_.db().prepare("SELECT count(*) FROM " + qualify("sqlite_master"));
  reading.step();
  return reading;
}

bool Catalogue::exists() const {
  return !connection_.db()
              .value(fmt::format("SELECT 1 FROM {} WHERE name = 'kindb_catalogue'", qualify("sqlite_master")))
              .is_null();
}

void Catalogue::create_if_missing() {
  require_private_cache();
  if (exists()) return static_cast<void>(id());
  connection_.db().execute(fmt::format(
      "CREATE TABLE {0}(id BLOB NOT NULL, format INTEGER NOT NULL);"
      "INSERT INTO {0} VALUES (x'{3}', {4});"
      "CREATE TABLE {1}(collection INTEGER, first_record INTEGER, end_record INTEGER NOT NULL, id BLOB NOT NULL, "
      "records INTEGER NOT NULL, dead INTEGER NOT NULL, stamp INTEGER NOT NULL, PRIMARY KEY (collection, "
      "first_record)) WITHOUT ROWID;"
      "CREATE TABLE {2}(collection INTEGER, record INTEGER, PRIMARY KEY (collection, record)) WITHOUT ROWID",
      qualify("kindb_catalogue"), qualify("kindb_segments"), qualify("kindb_dead"),
      storage::to_hex(storage::random_id()), storage::kFormatVersion));
}

// Connections that share a cache take no file locks against each other, which sweeping relies on, and in memory each
// would have a store of its own.
void Catalogue::require_private_cache() const {
  if (!connection_.db().shares_cache(schema_)) return;
  throw InputError(
      "kindb tables cannot be used in SQLite's shared-cache mode; open the database without cache=shared, and use a "
      "file if several connections need it");
}

storage::Id Catalogue::id() const {
  require_private_cache();
  Statement row = connection_.db().prepare(fmt::format("SELECT format, id FROM {}", qualify("kindb_catalogue")));
  if (!row.step()) throw_damaged("kindb_catalogue is empty");
  if (row[0].integer() > storage::kFormatVersion) {
    throw InputError(fmt::format("{}: has format version {}, but this kindb reads up to {}; upgrade kindb", path_,
                                 row[0].integer(), storage::kFormatVersion));
  }
  return id_from(row[1], *this);
}

std::set<storage::Id> Catalogue::listed_segments() const {
  std::set<storage::Id> listed;
  Statement rows = connection_.db().prepare(fmt::format("SELECT id FROM {}", qualify("kindb_segments")));
  while (rows.step()) listed.insert(id_from(rows[0], *this));
  return listed;
}

void Catalogue::throw_damaged(std::string_view what) const {
  storage::throw_damaged(path_.empty() ? schema_ : path_, fmt::format("the catalogue is damaged: {}", what));
}

void Catalogue::revalidate() {
  const storage::Store::Change change = store_.look_for_change();
  if (change == storage::Store::Change::kLost) forget_store();
  if (change != storage::Store::Change::kWritten) return;
  try {
    std::erase_if(open_, [&](const auto& entry) {
      const bool gone = !borrowed_.contains(entry.first) && !entry.second.stored->is_still_in(store_);
      if (gone) cached_.erase(entry.second.collection);
      return gone;
    });
  } catch (const storage::StoreError&) {
    forget_store();
  }
}

void Catalogue::forget_store() {
  store_lost_ = !drafts_.empty() || !changed_collections_.empty();
  closing_.clear();
  open_.clear();
  cached_.clear();
}

OpenSegment& Catalogue::open(int64_t collection, const storage::Id& segment) {
  if (const auto found = open_.find(segment); found != open_.end()) return found->second;
  std::shared_ptr<const storage::Segment> stored = closing_[segment].lock();
  if (!stored) {
    stored = std::make_shared<storage::Segment>(borrowed_.contains(segment) ? lender_->store_ : store_,
                                                storage::SegmentName{id(), segment});
  }
  closing_.erase(segment);
  return open_[segment] = {collection, std::move(stored), nullptr};
}

void Catalogue::keep_only(int64_t collection, const std::set<storage::Id>& segments) {
  std::erase_if(open_, [&](const auto& entry) {
    const bool closing = entry.second.collection == collection && !segments.contains(entry.first);
    if (closing) closing_[entry.first] = entry.second.stored;
    return closing;
  });
  std::erase_if(closing_, [](const auto& entry) { return entry.second.expired(); });
}

Draft* Catalogue::draft(const storage::Id& segment) {
  const auto found = drafts_.find(segment);
  return found != drafts_.end() ? &found->second : nullptr;
}

Draft& Catalogue::add_draft(int64_t collection, std::shared_ptr<const SegmentFormat> format) {
  std::erase_if(drafts_, [&](const auto& entry) { return entry.second.collection == collection; });
  const storage::SegmentName name{id(), storage::random_id()};
  return drafts_[name.segment] = {collection, name, std::move(format), {}, 0};
}

void Catalogue::write_draft(const Draft& draft) {
  std::vector<RecordKey> keys;
  std::vector<Bytes> records;
  for (const auto& record : draft.records) {
    keys.push_back(record->key);
    records.emplace_back(record->bytes);
  }
  if (!keys.empty()) write_segment(draft.name, *draft.format, keys, records);
}

// A failure on the way may end the transaction, and the drafts with it, so copies are written.
void Catalogue::store_draft(const storage::Id& segment) {
  const Draft draft = drafts_.at(segment);
  draft.format->blends_records() ? store_blended_draft(draft.name.segment) : write_draft(draft);
  drafts_.erase(draft.name.segment);
}

// The draft stays, since a commit that meets a lock can be followed by a partial rollback.
void Catalogue::store_blended_draft(const storage::Id& segment) {
  const std::string count = fmt::format("SELECT records FROM {} WHERE id = ?", qualify("kindb_segments"));
  const int64_t listed = exists() ? connection_.db().value(count, Bytes(segment)).integer() : 0;
  if (listed == 0) return;
  drafts_.at(segment).keep_first(listed);
  if (const Draft draft = drafts_.at(segment); !draft.stored) write_draft(draft);
  drafts_.at(segment).stored = true;
}

void Catalogue::store_drafts() {
  for (auto next = drafts_.begin(); next != drafts_.end();) {
    const storage::Id segment = next->first;
    next->second.format->blends_records() ? store_blended_draft(segment) : store_draft(segment);
    next = drafts_.upper_bound(segment);
  }
}

// A rollback could not take records out of a blended segment, so that kind must wait for the commit, of which the
// stand-in hears. Any other table leaves the transaction now, since nothing may tell this catalogue of its end.
void Catalogue::prepare_to_drop(int64_t collection) {
  const auto own = std::ranges::find(drafts_, collection, [](const auto& entry) { return entry.second.collection; });
  if (own != drafts_.end() && own->second.format->blends_records()) return engage_stand_in(connection_.db());
  if (own != drafts_.end()) store_draft(own->first);
  changed_collections_.erase(collection);
  if (changed_collections_.empty()) end_transaction();
  version_at_drop_ = connection_.db().data_version(schema_);
}

void Catalogue::write_segment(const storage::SegmentName& name, const SegmentFormat& format,
                              std::span<const RecordKey> keys, std::span<const Bytes> records) {
  revalidate();
  if (store_lost_)
    storage::throw_damaged(store_.name(), "the store was removed, replaced or truncated during this transaction");
  // An earlier attempt at this draft may have stopped part way.
  if (!store_.find(name).chunks.empty()) store_.erase({&name, 1});
  storage::SegmentWriter writer(store_, name, connection_.poll());
  writer.begin_part(sizeof(RecordKey));
  writer.append(std::as_bytes(keys));
  format.write(writer, records, connection_);
  writer.finish();
}

bool Catalogue::begin_write(int64_t collection) {
  if (changed_collections_.contains(collection)) return false;
  revalidate();
  changed_collections_.insert(collection);
  if (changed_collections_.size() == 1 && version_at_drop_ != connection_.db().data_version(schema_)) sweep();
  return true;
}

void Catalogue::require_whole_store() {
  if (store_is_whole_) return;
  if (const auto missing = find_garbage().missing) storage::throw_missing(store_, *missing);
  store_is_whole_ = true;
}

void Catalogue::end_transaction() noexcept {
  for (const auto& [segment, draft] : drafts_) cached_.erase(draft.collection);
  drafts_.clear();
  changed_collections_.clear();
  store_lost_ = false;
  store_is_whole_ = false;
}

void Catalogue::borrow_segments_from(Catalogue& source) {
  lender_ = &source;
  borrowed_ = source.listed_segments();
}

void Catalogue::copy_borrowed_segments() {
  for (const storage::Id& segment : listed_segments()) {
    if (!borrowed_.contains(segment)) continue;
    const storage::SegmentName name{id(), segment};
    storage::SegmentWriter writer(store_, name, connection_.poll());
    storage::copy_segment(storage::Segment(lender_->store_, name), writer);
  }
}

}  // namespace kindb::sql
