#include "sql/catalogue/collection.h"
#include "sql/catalogue/garbage.h"
#include "sql/catalogue/upkeep.h"

namespace kindb::sql {

Listing list_tables(Catalogue& catalogue) {
  Listing rows;
  for (const OpenCollection& collection : OpenCollection::all_in(catalogue))
    rows.push_back({collection->name(), std::string(collection->kind())});
  return rows;
}

Listing summarise(Catalogue& catalogue) {
  const Statement snapshot = catalogue.hold_snapshot();
  Listing rows{{"catalogue", "file", catalogue.path()}};
  if (!catalogue.exists()) return rows;
  const auto add_count = [&](const std::string& object, const char* property, size_t count) {
    rows.push_back({object, property, static_cast<int64_t>(count)});
  };
  const Garbage garbage(catalogue);
  garbage.require_none_missing();
  add_count("catalogue", "format", catalogue.first_row("SELECT format FROM {0}.kindb_catalogue")[0].integer());
  rows.push_back({"store", "file", catalogue.store().name()});
  add_count("store", "bytes", catalogue.store().file_bytes());
  add_count("store", "live_bytes", garbage.live_bytes);
  add_count("store", "dead_bytes", garbage.bytes);
  if (garbage.foreign_bytes != 0) add_count("store", "foreign_bytes", garbage.foreign_bytes);
  for (const OpenCollection& collection : OpenCollection::all_in(catalogue)) {
    const std::vector<SegmentRow> segments = collection->log().segments();
    size_t live = 0;
    size_t dead = 0;
    for (const SegmentRow& segment : segments) {
      live += segment.live();
      dead += segment.dead;
    }
    rows.push_back({collection->name(), "kind", std::string(collection->kind())});
    rows.push_back({collection->name(), "options", collection->describe()});
    add_count(collection->name(), "rows", live);
    add_count(collection->name(), "dead_rows", dead);
    add_count(collection->name(), "segments", segments.size());
  }
  return rows;
}

}  // namespace kindb::sql
