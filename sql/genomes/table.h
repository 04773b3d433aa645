// CREATE VIRTUAL TABLE refs USING genomes(k=25, buckets=2048);
#pragma once

#include "engine/search/row_set.h"
#include "engine/sketch/cardinality.h"
#include "sql/genomes/options.h"
#include "sql/sources/file_list.h"

namespace kindb::sql {

// A table's genomes at one moment, in order of id.
struct GenomeSnapshot {
  std::shared_ptr<const RowSet> rows;
  std::vector<int64_t> ids;

  [[nodiscard]] std::optional<uint32_t> ordinal_of(int64_t id) const;
};

class GenomeTable final : public CollectionOf<GenomeTable, GenomeSnapshot> {
 public:
  static constexpr std::string_view kKind = "genomes";
  static constexpr TableColumn kColumns[] = {
      {{"name", "TEXT", Column::kListedKey}, "NOT NULL UNIQUE"},
      {{"path", "TEXT"}},
      {{"file_stamp", "TEXT", Column::kHidden}},
      {{"bases", "INTEGER"}, "NOT NULL"},
      {{"contigs", "INTEGER"}, "NOT NULL"},
      {.column = {"acgt_bases", "INTEGER"}, .constraint = "NOT NULL", .internal = true},
      {.column = {"gc_bases", "INTEGER"}, .constraint = "NOT NULL", .internal = true},
      {.column = {"gc", "REAL"}, .computed = "1.0 * gc_bases / acgt_bases"},
      {{"kmers", "INTEGER"}, "NOT NULL"},
      {.column = {"sketch", "BLOB"}, .computed = "NULL"},  // the cursor reads it from the store
      {.column = {"accession", "TEXT", Column::kHidden},
       .computed = "coalesce(path, '') || char(10) || name"}};  // and finds it in this

  using CollectionOf::CollectionOf;

  [[nodiscard]] const GenomeOptions& genome_options();
  [[nodiscard]] const SketchParams& params() { return genome_options().recipe.params; }

  [[nodiscard]] std::optional<int64_t> id_of(std::string_view name);
  [[nodiscard]] std::optional<std::string> name_of(int64_t id);
  [[nodiscard]] Sketch sketch_of(int64_t id);

  [[nodiscard]] std::string describe() override;
  [[nodiscard]] std::string label(int64_t id) override { return name_of(id).value_or(""); }

  void remove(int64_t id) override;
  void destroy() override;

 private:
  [[nodiscard]] Options settle(const Options& typed) override;
  [[nodiscard]] std::unique_ptr<Cursor> make_cursor() override;
  [[nodiscard]] std::shared_ptr<const GenomeSnapshot> take_snapshot(
      std::vector<SegmentRow> segments, std::shared_ptr<const GenomeSnapshot> previous) override;
  int64_t apply(RowChange& change) override;
  [[nodiscard]] std::shared_ptr<const SegmentFormat> make_format() override;

  std::optional<GenomeOptions> genome_options_;
};

using OpenGenomes = Open<GenomeTable>;

// How the table that `table` names is sketched, or the defaults if it is NULL.
[[nodiscard]] Recipe recipe_of(Connection& connection, Value table);

[[nodiscard]] int64_t rounded_kmers(const Sketch& sketch, Estimator estimator = Estimator::kMle);

}  // namespace kindb::sql
