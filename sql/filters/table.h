// CREATE VIRTUAL TABLE host USING kmer_filter(k=31, fpr=0.001);
// INSERT INTO host(path) VALUES ('chm13.fa.gz');
#pragma once

#include "engine/filter/filter.h"
#include "engine/io/sources.h"
#include "sql/catalogue/collection.h"

namespace kindb::sql {

class FilterTable final : public Collection {
 public:
  static constexpr std::string_view kKind = "kmer_filter";

  using Collection::Collection;

  [[nodiscard]] FilterOptions filter_options();
  // With this transaction's inserts. The same object for as long as the table is unchanged.
  [[nodiscard]] std::shared_ptr<const Filter> filter();

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  [[nodiscard]] std::string describe() override;
  [[nodiscard]] std::string label(int64_t id) override { return std::to_string(id); }
  void open_segments() override { static_cast<void>(filter()); }
  [[nodiscard]] Relation relation() override;
  int64_t write(std::optional<int64_t> old_id, std::span<const Value> columns, OnConflict on_conflict) override;
  void remove(int64_t id) override;

 private:
  int64_t copy_from(std::string_view other);
  [[nodiscard]] Options settle(const Options& typed) override;
  [[nodiscard]] std::string_view row_columns() const override;
  [[nodiscard]] std::shared_ptr<const SegmentFormat> make_format() override;
};

[[nodiscard]] inline SourceKind source_kind(const FilterParams& params) {
  return params.alphabet == Alphabet::kDna ? SourceKind::kDna : SourceKind::kProtein;
}

}  // namespace kindb::sql
