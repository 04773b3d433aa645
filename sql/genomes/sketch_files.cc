// INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files('genomes/', 'refs');
// SELECT file, bytes FROM source_files('genomes/', 'refs') WHERE NOT known;
#include "engine/core/json.h"
#include "sql/connection/listing.h"
#include "sql/genomes/file_source.h"
#include "sql/sources/stored_files.h"

namespace kindb::sql {
namespace {

class SketchFilesCursor final : public Cursor {
 public:
  explicit SketchFilesCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void start(const Call& call) override {
    call_ = &call;
    source_.reset();
    source_.emplace(*connection_, call, call["collection"]);
  }

  bool next() override { return (item_ = source_->next()).has_value(); }

  void column(int column, Result result) override {
    enum Number : uint8_t {
      kName,
      kPath,
      kBases,
      kContigs,
      kGc,
      kKmers,
      kSketch,
      kSource,
      kCollection,
      kFileStamp,
      kTaxon,
      kLineage
    };
    const Sketch& sketch = item_->sketched.sketch;
    switch (column) {
      case kName:
        return result.set(item_->name);
      case kPath:
        return result.set(item_->file->path);
      case kBases:
        return result.set(sketch.stats.bases);
      case kContigs:
        return result.set(sketch.stats.contigs);
      case kGc:
        return result.set(sketch.stats.gc_fraction());
      case kKmers:
        return result.set(rounded_kmers(sketch));
      case kSketch:
        return result.set(Bytes(to_blob(sketch)));
      case kSource:
        return result.set(item_->file->paths[0]);
      case kTaxon:
        return result.set(item_->sketched.taxon);
      case kLineage:
        return result.set(item_->sketched.lineage);
      case kFileStamp:
        return result.set(item_->file->stamp);
      default:
        if (call_->columns[column].name == "min_count") result.set(item_->sketched.min_count.value_or(1));
    }
  }

 private:
  std::shared_ptr<Connection> connection_;
  const Call* call_ = nullptr;
  std::optional<SketchedSource> source_;
  std::optional<SketchedSource::Item> item_;
};

std::string as_json(const std::vector<std::string>& paths) {
  std::string json;
  for (const std::string& path : paths) append_json(json += json.empty() ? '[' : ',', path);
  return json + ']';
}

Listing list_source_files(Connection& connection, const Call& call) {
  constexpr int kFilesColumn = 11;
  const std::vector<Sample> files = list_files(connection, source_request(call));
  std::optional<StoredFiles> stored;
  if (const Value table = call["collection"]; !table.is_null())
    stored.emplace(connection.db(), OpenGenomes(connection, table.text())->rows_table(), files);
  Listing rows;
  for (const Sample& file : files) {
    const auto format = call["kind"].is_null() ? sketch_format_of(file, files.size() == 1) : std::nullopt;
    rows.push_back({file.name,
                    file.paths[0],
                    file.pairs != 0 ? Cell(file.paths[1]) : Cell(),
                    static_cast<int64_t>(file.bytes),
                    int64_t{stored && stored->state_of(file) == FileState::kKnown ? 1 : 0},
                    format ? Cell(std::string(*format)) : Cell(),
                    {},
                    {},
                    file.path,
                    file.stamp ? Cell(*file.stamp) : Cell(),
                    {},
                    call.uses(kFilesColumn) ? Cell(as_json(file.paths)) : Cell()});
  }
  return rows;
}

}  // namespace

void add_sketch_files(Registry& registry) {
  const auto connection = registry.connection;
  registry.relations.push_back(
      {.name = "sketch_files",
       .example = "SELECT name, bases, kmers FROM sketch_files('examples/genomes', 'refs')",
       .columns = with_source_options({{"name", "TEXT"},
                                       {"path", "TEXT"},
                                       {"bases", "INTEGER"},
                                       {"contigs", "INTEGER"},
                                       {"gc", "REAL"},
                                       {"kmers", "INTEGER"},
                                       {"sketch", "BLOB"},
                                       {"source", "TEXT", Column::kRequiredList},
                                       {"collection", "TEXT", Column::kOptional},
                                       {"file_stamp", "TEXT", Column::kHidden},
                                       {"taxon", "INTEGER", Column::kHidden},
                                       {"lineage", "TEXT", Column::kHidden},
                                       {"changed", "INTEGER", Column::kOptional},
                                       {"update_moved", "INTEGER", Column::kOptional},
                                       {"kindb_files", "", Column::kReported}},
                                      /*min_count=*/Column::kReported),
       .direct_only = true,
       .make_cursor = [connection] { return std::make_unique<SketchFilesCursor>(connection); }});
  registry.relations.push_back(
      {.name = "source_files",
       .example = "SELECT name, file, bytes, known FROM source_files('examples/genomes', 'refs')",
       .columns = with_source_options({{"name", "TEXT"},
                                       {"file", "TEXT"},
                                       {"mate", "TEXT"},
                                       {"bytes", "INTEGER"},
                                       {"known", "INTEGER"},
                                       {"sketches", "TEXT"},
                                       {"source", "TEXT", Column::kRequiredList},
                                       {"collection", "TEXT", Column::kOptional},
                                       {"path", "TEXT", Column::kHidden},
                                       {"file_stamp", "TEXT", Column::kHidden},
                                       {"kind", "TEXT", Column::kOptional},
                                       {"files", "TEXT", Column::kHidden}}),
       .direct_only = true,
       .make_cursor = listing_cursor([connection](const Call& call) { return list_source_files(*connection, call); })});
}

}  // namespace kindb::sql
