// SELECT * FROM kindb_info;
// SELECT name, kind FROM kindb_tables;
#include "sql/catalogue/collection.h"
#include "sql/connection/listing.h"

namespace kindb::sql {
namespace {

Listing summarise(Catalogue& catalogue) {
  Listing rows;
  const auto add = [&](const std::string& object, std::string property, Cell value) {
    rows.push_back({object, std::move(property), std::move(value)});
  };
  const auto count = [](size_t number) { return static_cast<int64_t>(number); };
  const std::vector<OpenCollection> collections = OpenCollection::all_in(catalogue);
  add("catalogue", "file", catalogue.path());
  if (!catalogue.exists()) return rows;
  const Catalogue::Garbage garbage = catalogue.find_garbage();
  if (garbage.missing) storage::throw_missing(catalogue.store(), *garbage.missing);
  add("catalogue", "format",
      catalogue.connection().db().value("SELECT format FROM " + catalogue.qualify("kindb_catalogue")).integer());
  add("store", "file", catalogue.store().name());
  add("store", "bytes", count(catalogue.store().file_bytes()));
  add("store", "live_bytes", count(garbage.live_bytes));
  add("store", "dead_bytes", count(garbage.bytes));
  if (garbage.foreign_bytes != 0) add("store", "foreign_bytes", count(garbage.foreign_bytes));
  for (const OpenCollection& collection : collections) {
    const std::vector<SegmentRow> segments = collection->log().segments();
    int64_t live = 0, dead = 0;
    for (const SegmentRow& segment : segments) live += segment.live(), dead += segment.dead;
    add(collection->name(), "kind", std::string(collection->kind()));
    add(collection->name(), "options", collection->describe());
    add(collection->name(), "rows", live);
    add(collection->name(), "dead_rows", dead);
    add(collection->name(), "segments", count(segments.size()));
  }
  return rows;
}

// Reads neither the store nor any table's options, so it works where those are damaged.
Listing list_tables(Catalogue& catalogue) {
  Listing rows;
  for (const OpenCollection& collection : OpenCollection::all_in(catalogue))
    rows.push_back({collection->name(), std::string(collection->kind())});
  return rows;
}

}  // namespace

void add_info(Registry& registry) {
  registry.relations.push_back({.name = "kindb_tables",
                                .example = "SELECT name, kind FROM kindb_tables",
                                .columns = {{"name", "TEXT"}, {"kind", "TEXT"}, {"schema", "TEXT", Column::kOptional}},
                                .direct_only = true,
                                .make_cursor = listing_cursor([connection = registry.connection](const Call& call) {
                                  return list_tables(*catalogue_of(*connection, call["schema"]));
                                })});
  registry.relations.push_back(
      {.name = "kindb_info",
       .example = "SELECT * FROM kindb_info",
       .columns = {{"object", "TEXT"}, {"property", "TEXT"}, {"value", ""}, {"schema", "TEXT", Column::kOptional}},
       .direct_only = true,
       .make_cursor = listing_cursor([connection = registry.connection](const Call& call) {
         const auto catalogue = catalogue_of(*connection, call["schema"]);
         const Statement snapshot = catalogue->hold_snapshot();
         return summarise(*catalogue);
       })});
}

}  // namespace kindb::sql
