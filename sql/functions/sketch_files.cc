// INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files('genomes/', 'refs');
// SELECT path, bytes FROM source_files('genomes/', 'refs') WHERE NOT known;
#include "sql/genomes/file_source.h"
#include "sql/listing.h"

namespace kindb::sql {
namespace {

class SketchFilesCursor final : public Cursor {
 public:
  explicit SketchFilesCursor(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void start(const Call& call) override {
    source_.reset();
    source_.emplace(*connection_, call, call["collection"]);
  }

  bool next() override { return (item_ = source_->next()).has_value(); }

  void column(int column, Result result) override {
    enum Number : uint8_t { kName, kPath, kBases, kContigs, kGc, kKmers, kSketch, kSource, kCollection, kFileStamp };
    const Sketch& sketch = item_->sketch;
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
        return result.set(item_->file->given);
      case kFileStamp:
        return result.set(item_->file->stamp);
      default:
        return;
    }
  }

 private:
  std::shared_ptr<Connection> connection_;
  std::optional<SketchedSource> source_;
  std::optional<SketchedSource::Item> item_;
};

Listing list_source_files(Connection& connection, const Call& call) {
  std::optional<OpenGenomes> table;
  if (!call["collection"].is_null()) table.emplace(connection, call["collection"].text());
  Listing rows;
  for (SourceFile& file : list_files(connection, call)) {
    const bool known = table && look_up(**table, file) == Known::kYes;
    rows.push_back(
        {std::move(file.name), std::move(file.given), static_cast<int64_t>(file.bytes), int64_t{known ? 1 : 0}});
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
                                       {"skip_known", "INTEGER", Column::kOptional}}),
       .direct_only = true,
       .make_cursor = [connection] { return std::make_unique<SketchFilesCursor>(connection); }});
  registry.relations.push_back(
      {.name = "source_files",
       .example = "SELECT name, file, bytes, known FROM source_files('examples/genomes', 'refs')",
       .columns = with_source_options({{"name", "TEXT"},
                                       {"file", "TEXT"},
                                       {"bytes", "INTEGER"},
                                       {"known", "INTEGER"},
                                       {"source", "TEXT", Column::kRequiredList},
                                       {"collection", "TEXT", Column::kOptional}}),
       .direct_only = true,
       .make_cursor = listing_cursor([connection](const Call& call) { return list_source_files(*connection, call); })});
}

}  // namespace kindb::sql
