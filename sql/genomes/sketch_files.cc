// INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files('genomes/', 'refs');
// SELECT file, bytes FROM source_files('genomes/', 'refs') WHERE NOT known;
#include "engine/core/json.h"
#include "sql/connection/function_cursor.h"
#include "sql/genomes/file_source.h"
#include "sql/sources/stored_files.h"

namespace kindb::sql {
namespace {

class SketchFilesCursor final : public FunctionCursor<SketchFilesCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  static std::vector<Column> columns() {
    using Self = const SketchFilesCursor;
    return with_source_options(
        {gives("name", "TEXT", [](Self& self) { return self.item_->name; }),
         gives("path", "TEXT", [](Self& self) { return self.item_->file->path; }),
         gives("bases", "INTEGER", [](Self& self) { return self.sketch().stats.bases; }),
         gives("contigs", "INTEGER", [](Self& self) { return self.sketch().stats.contigs; }),
         gives("gc", "REAL", [](Self& self) { return self.sketch().stats.gc_fraction(); }),
         gives("kmers", "INTEGER", [](Self& self) { return rounded_kmers(self.sketch()); }),
         gives("sketch", "BLOB", [](Self& self) { return to_blob(self.sketch()); }),
         gives(
             "source", "TEXT", [](Self& self) { return self.item_->file->paths[0]; }, Column::kRequiredList),
         {"collection", "TEXT", Column::kOptional},
         gives(
             "file_stamp", "TEXT", [](Self& self) { return self.item_->file->stamp; }, Column::kHidden),
         gives(
             "taxon", "INTEGER", [](Self& self) { return self.item_->sketched.taxon; }, Column::kHidden),
         gives(
             "lineage", "TEXT", [](Self& self) { return self.item_->sketched.lineage; }, Column::kHidden),
         {"changed", "INTEGER", Column::kOptional},
         {"update_moved", "INTEGER", Column::kOptional},
         {"kindb_files", "", Column::kDefaulted}},
        gives(
            "min_count", "INTEGER", [](Self& self) { return self.item_->sketched.min_count.value_or(1); },
            Column::kDefaulted));
  }

  void start(const Call& call) override { source_.emplace(*connection_, call, call["collection"]); }
  bool next() override { return (item_ = source_->next()).has_value(); }

 private:
  [[nodiscard]] const Sketch& sketch() const { return item_->sketched.sketch; }

  std::optional<SketchedSource> source_;
  std::optional<SketchedSource::Item> item_;
};

class SourceFilesCursor final : public FunctionCursor<SourceFilesCursor> {
 public:
  using FunctionCursor::FunctionCursor;

  static std::vector<Column> columns() {
    using Self = const SourceFilesCursor;
    return with_source_options(
        {gives("name", "TEXT", [](Self& self) { return self.file().name; }),
         gives("file", "TEXT", [](Self& self) { return self.file().paths[0]; }),
         gives("mate", "TEXT", [](Self& self) { return self.mate(); }),
         gives("bytes", "INTEGER", [](Self& self) { return self.file().bytes; }),
         gives("known", "INTEGER", [](Self& self) { return self.is_known(); }),
         gives("sketches", "TEXT", [](Self& self) { return self.sketch_format(); }),
         {"source", "TEXT", Column::kRequiredList},
         {"collection", "TEXT", Column::kOptional},
         gives(
             "path", "TEXT", [](Self& self) { return self.file().path; }, Column::kHidden),
         gives(
             "file_stamp", "TEXT", [](Self& self) { return self.file().stamp; }, Column::kHidden),
         {"kind", "TEXT", Column::kOptional},
         gives("files", "TEXT", [](Self& self) { return self.paths_as_json(); }, Column::kHidden)});
  }

  void start(const Call& call) override {
    given_ = 0;
    load_if_new(call, [&] {
      files_ = list_files(*connection_, source_request(call));
      has_kind_ = !call["kind"].is_null();
      stored_.reset();
      if (const Value table = call["collection"]; !table.is_null())
        stored_.emplace(connection_->db(), OpenGenomes(*connection_, table.text())->rows_table(), files_);
    });
  }

  bool next() override { return given_++ < files_.size(); }

 private:
  [[nodiscard]] const Sample& file() const { return files_[given_ - 1]; }
  [[nodiscard]] bool is_known() const { return stored_ && stored_->state_of(file()) == FileState::kKnown; }
  [[nodiscard]] std::optional<std::string> mate() const {
    return file().pairs != 0 ? std::optional(file().paths[1]) : std::nullopt;
  }
  [[nodiscard]] std::optional<std::string_view> sketch_format() const {
    return has_kind_ ? std::nullopt : sketch_format_of(file(), files_.size() == 1);
  }
  [[nodiscard]] std::string paths_as_json() const {
    std::string json;
    for (const std::string& path : file().paths) append_json(json += json.empty() ? '[' : ',', path);
    return json + ']';
  }

  std::vector<Sample> files_;
  std::optional<StoredFiles> stored_;
  bool has_kind_ = false;
  size_t given_ = 0;
};

}  // namespace

void add_sketch_files(Registry& registry) {
  registry.relations.push_back({.name = "sketch_files",
                                .example = "SELECT name, bases, kmers FROM sketch_files('examples/genomes', 'refs')",
                                .columns = SketchFilesCursor::columns(),
                                .direct_only = true,
                                .make_cursor = SketchFilesCursor::maker(registry.connection)});
  registry.relations.push_back(
      {.name = "source_files",
       .example = "SELECT name, file, bytes, known FROM source_files('examples/genomes', 'refs')",
       .columns = SourceFilesCursor::columns(),
       .direct_only = true,
       .make_cursor = SourceFilesCursor::maker(registry.connection)});
}

}  // namespace kindb::sql
