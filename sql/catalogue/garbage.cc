// Finding the stored segments that nothing lists, and judging when it is safe to delete them.
#include <fmt/core.h>

#include <algorithm>

#include "sql/catalogue/collection.h"

namespace kindb::sql {

// With a rollback journal, the last commit waited for every reader to leave, so each reader now sees that commit.
// We hold the write lock, so no other connection has a segment on its way.
void Catalogue::sweep() {
  constexpr size_t kWorthATransaction = 1 << 20;
  const Garbage garbage = find_garbage();
  store_is_whole_ = !garbage.missing;
  if (garbage.bytes >= kWorthATransaction && !uses_wal() && commits_durably() && rows_match_records())
    delete_garbage(garbage);
  if (storage::on_network_file_system(path_)) {
    connection_.warn(
        fmt::format("{} is on a network file system, where writing while other machines use it is unsafe; "
                    "build on a local disk and share the finished pair read-only",
                    path_));
  }
}

Catalogue::Garbage Catalogue::find_garbage() {
  revalidate();
  const storage::Id catalogue = id();
  std::set<storage::Id> listed = listed_segments();
  std::erase_if(open_, [&](const auto& entry) {
    if (listed.contains(entry.first)) return false;
    closing_[entry.first] = entry.second.stored;
    cached_.erase(entry.second.collection);
    return true;
  });
  std::erase_if(closing_, [](const auto& entry) { return entry.second.expired(); });
  Garbage garbage;
  for (const auto& [name, extent] : store_.list()) {
    if (name.catalogue != catalogue) {
      garbage.foreign_bytes += extent.bytes;
    } else if (listed.contains(name.segment)) {
      garbage.live_bytes += extent.bytes;
      if (extent.whole) listed.erase(name.segment);
    } else if (!closing_.contains(name.segment)) {
      garbage.segments.push_back(name);
      garbage.bytes += extent.bytes;
    }
  }
  std::erase_if(listed, [&](const storage::Id& segment) { return drafts_.contains(segment); });
  if (!listed.empty()) garbage.missing = {catalogue, *listed.begin()};
  return garbage;
}

bool Catalogue::rows_match_records() {
  return std::ranges::all_of(OpenCollection::all_in(*this), [&](const OpenCollection& collection) {
    auto matches = connection_.db().try_prepare(fmt::format(
        "SELECT total(records - dead) = (SELECT count(*) FROM {}) FROM {} WHERE collection = (SELECT value FROM {} "
        "WHERE name = 'collection')",
        collection->rows_table(), qualify("kindb_segments"), qualify(collection->name() + "_config")));
    return matches && matches->step() && (*matches)[0].integer() != 0;
  });
}

bool Catalogue::commits_durably() const {
  return path_.empty() ||
         connection_.db().value(fmt::format("PRAGMA {}.synchronous", quote_name(schema_))).integer() != 0;
}

bool Catalogue::uses_wal() const {
  return connection_.db().value(fmt::format("PRAGMA {}.journal_mode", quote_name(schema_))).text() == "wal";
}

void Catalogue::delete_garbage(const Garbage& garbage) {
  // If the files do not belong together, what looks dead may be what another copy of the catalogue needs.
  if (garbage.missing || garbage.segments.empty()) return;
  if (!path_.empty()) {
    // A commit is the removal or the clearing of its journal, which SQLite does not always wait for.
    storage::sync_directory_of(path_);
    storage::sync_if_present(path_ + "-journal");
  }
  store_.erase(garbage.segments);
}

}  // namespace kindb::sql
