#include "sql/catalogue/garbage.h"

#include <fmt/format.h>

#include <algorithm>

#include "sql/catalogue/collection.h"

namespace kindb::sql {

Garbage::Garbage(Catalogue& owner) : catalogue(owner) {
  catalogue.revalidate();
  const storage::Id id = catalogue.id();
  std::set<storage::Id> listed = catalogue.listed_segments();
  catalogue.close_unlisted(std::nullopt, listed);
  for (const auto& [name, extent] : catalogue.store().list()) {
    if (name.catalogue != id) {
      foreign_bytes += extent.bytes;
    } else if (listed.contains(name.segment)) {
      live_bytes += extent.bytes;
      if (extent.whole) listed.erase(name.segment);
    } else if (!catalogue.is_still_read(name.segment)) {
      segments.push_back(name);
      bytes += extent.bytes;
    }
  }
  for (const auto& [collection, draft] : catalogue.drafts().by_collection()) listed.erase(draft.name.segment);
  if (!listed.empty()) missing = {id, *listed.begin()};
}

void Garbage::require_none_missing() const {
  if (missing) storage::throw_missing(catalogue.store(), *missing);
}

void Garbage::erase() const {
  if (missing || segments.empty()) return;
  if (!catalogue.path().empty()) {
    // SQLite commits by removing or clearing its journal, and does not always wait for that to reach the disk.
    storage::sync_directory_of(catalogue.path());
    storage::sync_if_present(catalogue.path() + "-journal");
  }
  catalogue.store().erase(segments);
}

// With a rollback journal, the last commit waited for every reader to leave, so each reader now sees that commit.
// We hold the write lock, so no other connection has a segment on its way.
Garbage sweep(Catalogue& catalogue) {
  constexpr size_t kWorthATransaction = 1 << 20;
  Garbage garbage(catalogue);
  if (garbage.bytes >= kWorthATransaction && !catalogue.uses_wal() && commits_durably(catalogue) &&
      rows_match_records(catalogue))
    garbage.erase();
  if (storage::on_network_file_system(catalogue.path())) {
    catalogue.connection().warn(catalogue.path() +
                                " is on a network file system, where writing while other machines use it is unsafe; "
                                "build on a local disk and share the finished pair read-only");
  }
  return garbage;
}

bool commits_durably(const Catalogue& catalogue) {
  return catalogue.path().empty() || catalogue.first_row("PRAGMA {0}.synchronous")[0].integer() != 0;
}

bool rows_match_records(Catalogue& catalogue) {
  return std::ranges::all_of(OpenCollection::all_in(catalogue), [&](const OpenCollection& collection) {
    auto matches = catalogue.connection().db().try_prepare(fmt::format(
        "SELECT total(records - dead) = (SELECT count(*) FROM {}) FROM {} WHERE collection = (SELECT value FROM {} "
        "WHERE name = 'collection')",
        collection->rows_table(), catalogue.qualify("kindb_segments"), collection->config_table()));
    return matches && matches->step() && (*matches)[0].integer() != 0;
  });
}

}  // namespace kindb::sql
