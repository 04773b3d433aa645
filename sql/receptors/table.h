// CREATE VIRTUAL TABLE tcr USING receptors;
#pragma once

#include "engine/receptors/cdr3_index.h"
#include "engine/receptors/receptor_set.h"
#include "sql/catalogue/collection.h"

namespace kindb::sql {

struct ReceptorLoad;

struct ReceptorSnapshot {
  std::vector<SegmentRow> segments;
  std::vector<Cdr3Index> indexes;              // a draft's may leave out its newest slots
  std::shared_ptr<const Record> last_indexed;  // of the draft
};

class ReceptorTable final : public CollectionOf<ReceptorTable, ReceptorSnapshot> {
 public:
  static constexpr std::string_view kKind = "receptors";
  static constexpr TableColumn kColumns[] = {{{"repertoire", "TEXT"}},
                                             {{"cdr3", "TEXT", Column::kListedKey}, "NOT NULL"},
                                             {{"v", "TEXT"}},
                                             {{"j", "TEXT"}},
                                             {{"count", "INTEGER"}, "NOT NULL"},
                                             {{"locus", "TEXT"}},
                                             {{"cell", "TEXT"}},
                                             {{"extra", "TEXT"}}};

  using CollectionOf::CollectionOf;

  void add_all_to(ReceptorSet& set, int set_index, BatchMemory& memory);

  struct Hit {
    int distance;
    int64_t id;

    auto operator<=>(const Hit&) const = default;
  };
  // The neighbours of `query`, in order.
  [[nodiscard]] std::vector<Hit> search(const Receptor& query, const Nearness& nearness);

 private:
  [[nodiscard]] Options settle(const Options& typed) override;
  [[nodiscard]] std::unique_ptr<Cursor> make_cursor() override;
  [[nodiscard]] std::shared_ptr<const ReceptorSnapshot> take_snapshot(
      std::vector<SegmentRow> segments, std::shared_ptr<const ReceptorSnapshot> previous) override;
  int64_t apply(RowChange& change) override;
  [[nodiscard]] std::shared_ptr<const SegmentFormat> make_format() override;

  void require_short_names(const Receptor& receptor) const;
  int64_t load(ReceptorLoad& load);
};

// A locus as it is stored: IMGT's name if it has one, and empty if it says that none is known.
[[nodiscard]] std::string_view stored_locus(std::string_view given);

}  // namespace kindb::sql
