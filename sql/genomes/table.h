// CREATE VIRTUAL TABLE refs USING genomes(k=25, buckets=2048);
#pragma once

#include "engine/search/row_set.h"
#include "engine/sketch/cardinality.h"
#include "sql/genomes/options.h"
#include "sql/sources/source_names.h"

namespace kindb::sql {

// A table's genomes at one moment, in order of id.
struct GenomeSnapshot {
  std::vector<SegmentRow> segments;
  std::shared_ptr<const RowSet> rows;
  std::vector<int64_t> ids;

  [[nodiscard]] std::optional<uint32_t> ordinal_of(int64_t id) const;
};

class GenomeTable final : public Collection {
 public:
  static constexpr std::string_view kKind = "genomes";
  enum ColumnNumber : uint8_t { kId, kName, kPath, kBases, kContigs, kGc, kKmers, kSketch, kFileStamp };

  // Those columns, from X_rows, with NULL for the sketch.
  static constexpr auto kSelectRows =
      "SELECT id, name, path, bases, contigs, 1.0 * gc_bases / acgt_bases, kmers, NULL, file_stamp FROM ";

  using Collection::Collection;

  [[nodiscard]] const GenomeOptions& genome_options();
  [[nodiscard]] const SketchParams& params() { return genome_options().recipe.params; }
  // The same object for as long as the table is unchanged.
  [[nodiscard]] std::shared_ptr<const GenomeSnapshot> snapshot();

  [[nodiscard]] std::optional<int64_t> id_of(std::string_view name);
  [[nodiscard]] std::optional<std::string> name_of(int64_t id);
  [[nodiscard]] Sketch sketch_of(int64_t id);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  [[nodiscard]] std::string describe() override;
  [[nodiscard]] std::string label(int64_t id) override { return name_of(id).value_or(""); }
  void open_segments() override { static_cast<void>(snapshot()); }
  [[nodiscard]] Relation relation() override;
  int64_t write(std::optional<int64_t> old_id, std::span<const Value> columns, OnConflict on_conflict) override;

 private:
  [[nodiscard]] Options settle(const Options& typed) override;
  [[nodiscard]] std::string_view row_columns() const override;
  [[nodiscard]] std::shared_ptr<const SegmentFormat> make_format() override;

  std::optional<GenomeOptions> genome_options_;
};

using OpenGenomes = Open<GenomeTable>;

// How the table that `table` names is sketched, or the defaults if it is NULL.
[[nodiscard]] Recipe recipe_of(Connection& connection, Value table);

[[nodiscard]] int64_t rounded_kmers(const Sketch& sketch, Estimator estimator = Estimator::kMle);

}  // namespace kindb::sql
