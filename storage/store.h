// One connection's handle on an LMDB file of immutable values.
//
// LMDB's own locking is off: it corrupts data when a process opens a store twice, and shuts out read-only users. A
// byte lock on the file orders each short transaction instead, and no transaction outlives a call. Values are large
// enough to lie on pages of their own, where LMDB leaves them until they are deleted, so their addresses stay valid.
// The caller must delete only what no reader can still need.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "storage/file.h"
#include "storage/format.h"

struct MDB_env;

namespace kindb::storage {

// Not thread-safe, and not to be used across fork(). Opens nothing before it is needed. Throws StoreError.
class Store {
 public:
  struct Entry {
    Key key;
    std::vector<std::byte> value;
  };

  // Keeps values' addresses valid, and reads them without those addresses.
  struct Mapping {
    std::shared_ptr<MDB_env> env;
    std::shared_ptr<const File> file;
    uintptr_t base = 0;

    [[nodiscard]] size_t offset_of(const std::byte* address) const {
      return reinterpret_cast<uintptr_t>(address) - base;
    }
  };

  // A segment's chunks where they lie, and a copy of its manifest, which is small enough to move.
  struct Found {
    Mapping mapping;
    std::vector<std::pair<Key, std::span<const std::byte>>> chunks;
    std::vector<std::byte> manifest;
  };

  struct Extent {
    size_t bytes = 0;
    bool whole = false;  // has its manifest
  };

  // An empty `path` makes a private store that vanishes with this object. A new file gets mode(). `waiting` is called
  // while another connection holds the lock, and may throw.
  Store(std::string path, std::function<mode_t()> mode, std::function<void()> waiting);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_private() const { return path_.empty(); }
  [[nodiscard]] size_t file_bytes() const;

  enum class Change : uint8_t {
    kNone,
    kWritten,  // by any connection, or by a copy over it
    kLost,     // removed, replaced or cut short; the next call opens it afresh
  };
  // What has happened to the file since the last call.
  [[nodiscard]] Change look_for_change();

  // A missing file holds nothing.
  [[nodiscard]] Found find(const SegmentName& segment);
  [[nodiscard]] std::map<SegmentName, Extent> list();

  // Each is one durable transaction. Only put() creates the file.
  void put(std::span<const Entry> entries);
  void erase(std::span<const SegmentName> segments);

  // Throws if LMDB's own pages are damaged. Unlike the other calls, it cannot crash on them.
  void check_tree();

 private:
  class Transaction;
  bool open_file(bool for_writing);
  void map(size_t extra_bytes);

  std::string path_;
  std::string name_;
  std::function<mode_t()> mode_;
  std::function<void()> waiting_;
  std::shared_ptr<File> file_;
  std::pair<time_t, long> changed_at_;
  bool writable_ = false;
  std::shared_ptr<MDB_env> env_;
  size_t used_bytes_ = 0;
};

}  // namespace kindb::storage
