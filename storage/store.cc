#include "storage/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <lmdb.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/error.h"
#include "storage/tree_check.h"

namespace kindb::storage {
namespace {

// For LMDB's own pages, beyond the values that a transaction adds.
constexpr size_t kTreeSlack = 4 << 20;

struct Geometry {
  size_t page_bytes;
  size_t used_bytes;
  size_t map_bytes;
};

Geometry geometry_of(MDB_env* env) {
  MDB_envinfo info{};
  MDB_stat stat{};
  mdb_env_info(env, &info);
  mdb_env_stat(env, &stat);
  return {stat.ms_psize, (info.me_last_pgno + 1) * stat.ms_psize, info.me_mapsize};
}

MDB_val value_of(const Key& key) { return {sizeof key, const_cast<Key*>(&key)}; }

std::span<const std::byte> bytes_of(MDB_val value) {
  return {static_cast<const std::byte*>(value.mv_data), value.mv_size};
}

}  // namespace

// The lock, an LMDB transaction and a cursor on it.
//
// LMDB does not write pages that it allocates and frees in one transaction, so a sound file could end before its last
// page, and a truncated one could not be told from it until it raised SIGBUS. A writer therefore lengthens the file
// first, sparsely, and trims it to its last page afterwards.
class Store::Transaction {
 public:
  explicit Transaction(Store& store, bool writing = false, size_t new_bytes = 0)
      : store_(store), lock_(*store.file_, writing, store.waiting_) {
    const size_t room = writing ? new_bytes + kTreeSlack + store.file_->status().st_size / 64 : 0;
    store.map(room);
    if (writing) store.file_->resize(store.used_bytes_ + room);
    MDB_txn* txn = nullptr;
    check(mdb_txn_begin(store.env_.get(), nullptr, writing ? 0 : MDB_RDONLY, &txn));
    txn_.reset(txn);
    MDB_dbi tree = 0;
    check(mdb_dbi_open(txn, nullptr, 0, &tree));
    MDB_cursor* cursor = nullptr;
    check(mdb_cursor_open(txn, tree, &cursor));
    cursor_.reset(cursor);
  }

  bool seek(const Key& from) { return move(MDB_SET_RANGE, value_of(from)); }
  bool next() { return move(MDB_NEXT, {}); }
  [[nodiscard]] const Key& key() const { return key_; }
  [[nodiscard]] std::span<const std::byte> value() const { return bytes_of(value_); }

  void put(const Key& key, std::span<const std::byte> bytes, size_t padded_size) {
    MDB_val name = value_of(key), value{std::max(bytes.size(), padded_size), nullptr};
    check(mdb_cursor_put(cursor_.get(), &name, &value, MDB_NOOVERWRITE | MDB_RESERVE));
    auto* out = static_cast<std::byte*>(value.mv_data);
    if (!bytes.empty()) std::memcpy(out, bytes.data(), bytes.size());
    std::memset(out + bytes.size(), 0, value.mv_size - bytes.size());
  }

  void erase() { check(mdb_cursor_del(cursor_.get(), 0)); }

  void commit() {
    cursor_.reset();
    check(mdb_txn_commit(txn_.release()));
    store_.used_bytes_ = geometry_of(store_.env_.get()).used_bytes;
    store_.file_->resize(store_.used_bytes_);
  }

 private:
  void check(int status) const {
    if (status != MDB_SUCCESS) throw_failure(store_.name_, status);
  }

  bool move(MDB_cursor_op how, MDB_val key) {
    const Key before = key_;
    const int status = mdb_cursor_get(cursor_.get(), &key, &value_, how);
    if (status == MDB_NOTFOUND) return false;
    check(status);
    if (key.mv_size == sizeof key_) std::memcpy(&key_, key.mv_data, sizeof key_);
    if (key.mv_size != sizeof key_ || value_.mv_size > store_.used_bytes_ || (how == MDB_NEXT && key_ <= before)) {
      throw_damaged(store_.name_, "the store's tree is damaged, or this is no kindb store");
    }
    return true;
  }

  Store& store_;
  File::Lock lock_;
  std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)> txn_{nullptr, mdb_txn_abort};
  std::unique_ptr<MDB_cursor, decltype(&mdb_cursor_close)> cursor_{nullptr, mdb_cursor_close};
  Key key_{};
  MDB_val value_{};
};

Store::Store(std::string path, std::function<mode_t()> mode, std::function<void()> waiting)
    : path_(std::move(path)),
      name_(path_.empty() ? "temporary store" : path_),
      mode_(std::move(mode)),
      waiting_(std::move(waiting)) {}

size_t Store::file_bytes() const {
  struct stat status{};
  if (path_.empty()) return used_bytes_;
  return stat(path_.c_str(), &status) == 0 ? status.st_size : 0;
}

Store::Change Store::look_for_change() {
  if (!file_ || path_.empty()) return Change::kNone;
  struct stat now{};
  const struct stat opened = file_->status();
  if (stat(path_.c_str(), &now) == 0 && now.st_ino == opened.st_ino && now.st_dev == opened.st_dev &&
      static_cast<size_t>(now.st_size) >= used_bytes_) {
    const std::pair time{now.st_ctim.tv_sec, now.st_ctim.tv_nsec};
    return std::exchange(changed_at_, time) == time ? Change::kNone : Change::kWritten;
  }
  file_.reset();
  env_.reset();
  writable_ = false;
  used_bytes_ = 0;
  return Change::kLost;
}

bool Store::open_file(bool for_writing) {
  if (file_ && (writable_ || !for_writing)) return true;
  if (path_.empty()) {
    if (!for_writing) return false;
    file_ = File::unnamed();
  } else if (file_bytes() != 0) {
    file_ = std::make_unique<File>(path_, for_writing ? O_RDWR : O_RDONLY);
  } else if (for_writing) {
    file_ = std::make_unique<File>(path_, O_RDWR | O_CREAT, mode_());
    file_->set_mode(mode_());  // whatever the umask
    sync_directory_of(path_);
  } else {
    return false;
  }
  writable_ = for_writing;
  env_.reset();
  return true;
}

// Resizing a map would move it under its readers, so a larger one is opened beside it instead.
void Store::map(size_t extra_bytes) {
  if (!env_ || geometry_of(env_.get()).used_bytes + extra_bytes > geometry_of(env_.get()).map_bytes) {
    const size_t needed = file_->status().st_size + extra_bytes;
    MDB_env* opened = nullptr;
    if (const int status = mdb_env_create(&opened); status != MDB_SUCCESS) throw_failure(name_, status);
    std::shared_ptr<MDB_env> env(opened, mdb_env_close);
    mdb_env_set_mapsize(opened, (needed + needed / 2 + (64 << 20)) >> 20 << 20);
    const unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | (writable_ ? 0 : MDB_RDONLY) | (path_.empty() ? MDB_NOSYNC : 0);
    if (const int status = mdb_env_open(opened, file_->reopening_path().c_str(), flags, 0); status != MDB_SUCCESS) {
      throw_failure(name_, status);
    }
    env_ = std::move(env);
  }
  const size_t size = file_->status().st_size;
  const size_t used = size < 2 * kBlockBytes ? 2 * kBlockBytes : geometry_of(env_.get()).used_bytes;
  if (size < used) {
    env_.reset();
    throw_damaged(name_, fmt::format("the store is truncated: it has {} bytes of {}", size, used));
  }
  used_bytes_ = used;
}

Store::Found Store::find(const SegmentName& segment) {
  Found found;
  if (!open_file(/*for_writing=*/false)) return found;
  Transaction txn(*this);
  found.mapping = {env_, file_};
  for (bool more = txn.seek(Key::of(segment, 0, 0)); more && txn.key().name == segment; more = txn.next()) {
    if (txn.key().section == Key::kManifestSection) {
      found.manifest.assign(txn.value().begin(),
                            txn.value().begin() + std::min(std::ssize(txn.value()), ptrdiff_t{2000}));
    } else {
      found.chunks.emplace_back(txn.key(), txn.value());
    }
  }
  // LMDB does not tell where it maps the file, but the page that a large value starts on begins with its own number.
  if (!found.chunks.empty()) {
    const std::byte* page = found.chunks[0].second.data() - kPageHeaderBytes;
    size_t number = 0;
    std::memcpy(&number, page, sizeof number);
    found.mapping.base = reinterpret_cast<uintptr_t>(page) - number * geometry_of(env_.get()).page_bytes;
  }
  return found;
}

std::map<SegmentName, Store::Extent> Store::list() {
  std::map<SegmentName, Extent> segments;
  if (!open_file(/*for_writing=*/false)) return segments;
  Transaction txn(*this);
  for (bool more = txn.seek({}); more; more = txn.next()) {
    Extent& extent = segments[txn.key().name];
    extent.bytes += txn.value().size();
    extent.whole = txn.key().section == Key::kManifestSection;
  }
  return segments;
}

void Store::put(std::span<const Entry> entries) {
  constexpr size_t kLargestPage = 32 << 10;
  open_file(/*for_writing=*/true);
  size_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.value.size() + 2 * kLargestPage;
  Transaction txn(*this, /*writing=*/true, bytes);
  const size_t page_bytes = geometry_of(env_.get()).page_bytes;
  for (const Entry& entry : entries)
    txn.put(entry.key, entry.value, entry.key.section == Key::kManifestSection ? 0 : page_bytes);
  txn.commit();
}

void Store::erase(std::span<const SegmentName> segments) {
  if (segments.empty()) return;
  open_file(/*for_writing=*/true);
  Transaction txn(*this, /*writing=*/true);
  for (const SegmentName& segment : segments) {
    while (txn.seek(Key::of(segment, 0, 0)) && txn.key().name == segment) txn.erase();
  }
  txn.commit();
}

void Store::check_tree() {
  if (!open_file(/*for_writing=*/false)) return;
  const File::Lock lock(*file_, /*exclusive=*/false, waiting_);
  storage::check_tree(*file_, name_, waiting_);
}

}  // namespace kindb::storage
