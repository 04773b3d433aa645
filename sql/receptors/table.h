// CREATE VIRTUAL TABLE tcr USING receptors;
#pragma once

#include "engine/receptors/receptor_set.h"
#include "sql/catalogue/collection.h"

namespace kindb::sql {

struct ReceptorLoad;

class ReceptorTable final : public Collection {
 public:
  static constexpr std::string_view kKind = "receptors";
  enum ColumnNumber : uint8_t { kId, kRepertoire, kCdr3, kV, kJ, kCount, kLocus, kCell, kExtra, kColumnCount };
  // Those columns, from X_rows.
  static constexpr auto kSelectRows = "SELECT id, repertoire, cdr3, v, j, count, locus, cell, extra FROM ";
  // All of them but the id.
  [[nodiscard]] static std::vector<Column> own_columns();

  using Collection::Collection;

  void add_all_to(ReceptorSet& set, int side, BatchMemory& memory);

  struct Hit {
    int distance;
    int64_t id;

    auto operator<=>(const Hit&) const = default;
  };
  // The neighbours of `query`, in order.
  [[nodiscard]] std::vector<Hit> search(const Receptor& query, const Nearness& nearness);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  [[nodiscard]] std::string describe() override { return ""; }
  [[nodiscard]] std::string label(int64_t id) override { return std::to_string(id); }
  void open_segments() override { static_cast<void>(snapshot()); }
  [[nodiscard]] Relation relation() override;
  int64_t write(std::optional<int64_t> old_id, std::span<const Value> columns, OnConflict on_conflict) override;

 private:
  struct Snapshot;
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot();
  [[nodiscard]] std::vector<SegmentRow> whole_segments();

  [[nodiscard]] Options settle(const Options& typed) override;
  [[nodiscard]] std::string_view row_columns() const override;
  [[nodiscard]] std::shared_ptr<const SegmentFormat> make_format() override;

  void require_short_names(const Receptor& receptor) const;
  int64_t load(ReceptorLoad& load);

  std::string insert_sql_;
};

// A locus as it is stored: IMGT's name if it has one, and empty if it says that none is known.
[[nodiscard]] std::string_view stored_locus(std::string_view given);

}  // namespace kindb::sql
