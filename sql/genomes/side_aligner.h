#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/align/pair_aligner.h"
#include "sql/genomes/side.h"

namespace kindb::sql {

// Where a query that is in no table was read from.
struct QueryFile {
  std::string path;
  SequenceStats stats;
};

// Aligns the queries of a search with its references, which are a table's. When it is destroyed, one warning counts the
// genomes that had no sequence.
class SideAligner final : align::GenomeDirectory {
 public:
  // If the queries are loose sketches, `query_files` has an entry for each, or is empty.
  SideAligner(Connection& connection, std::shared_ptr<Side> queries, std::shared_ptr<Side> refs,
              std::vector<QueryFile> query_files = {});
  SideAligner(const SideAligner&) = delete;
  SideAligner& operator=(const SideAligner&) = delete;
  ~SideAligner() override;

  // The pairs hold ordinals of the two sides. See PairAligner::align.
  [[nodiscard]] std::vector<AlignedPair> align(std::vector<RowPair> pairs, double min_ani);

  [[nodiscard]] bool query_may_have_sequence(uint32_t ordinal) {
    return aligner_.may_have_sequence(first_query_ + ordinal);
  }
  // Whether it is worth trying. If not, every query counts as having no sequence.
  [[nodiscard]] bool any_query_has_sequence();

 private:
  // The references are numbered first.
  struct Row {
    Side& side;
    uint32_t ordinal;
  };
  [[nodiscard]] Row row_of(uint32_t genome) const;

  Entry entry(uint32_t genome) override;
  std::vector<Score> scores(uint32_t genome) override;
  std::vector<std::byte> stored_bytes(uint32_t genome) override;

  Connection& connection_;
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Side> queries_;
  std::shared_ptr<Side> refs_;
  std::vector<QueryFile> query_files_;
  uint32_t first_query_;  // 0 if the sides are the same genomes
  align::PairAligner aligner_;
  bool no_query_has_sequence_ = false;
};

template <class Field>
std::optional<Field> field_of(const std::optional<Alignment>& alignment, Field Alignment::* field) {
  return alignment ? std::optional(*alignment.*field) : std::nullopt;
}

// The hidden columns that show the alignment() of a cursor's row.
template <class RowCursor>
void add_aligned_columns(std::vector<Column>& columns) {
  const auto add = [&](std::string_view name, std::string_view type, auto get) {
    columns.push_back(RowCursor::gives(name, type, get, Column::kHidden));
  };
  add("query_aligned", "REAL", [](auto& self) { return field_of(self.alignment(), &Alignment::query_aligned); });
  add("ref_aligned", "REAL", [](auto& self) { return field_of(self.alignment(), &Alignment::ref_aligned); });
  add("snps", "INTEGER", [](auto& self) { return field_of(self.alignment(), &Alignment::snps); });
  add("ani_from", "TEXT", [](auto& self) { return std::string_view(self.alignment() ? "alignment" : "sketch"); });
}

}  // namespace kindb::sql
