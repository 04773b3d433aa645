#include "sql/genomes/segments.h"

#include "engine/search/costs.h"
#include "engine/search/index.h"
#include "sql/catalogue/stored_records.h"

namespace kindb::sql {
namespace {

enum GenomeSection : uint8_t { kKeys, kScores, kIndexOrder, kIndexLists };

class GenomeFormat final : public SegmentFormat {
 public:
  explicit GenomeFormat(const GenomeOptions& options)
      : SegmentFormat(kMaxBlockRows, kIndexOrder), buckets_(options.recipe.params.buckets), index_(options.index) {}

  [[nodiscard]] Bytes read(const storage::Segment& segment, size_t slot) const override {
    return segment.section(kScores).record(slot);
  }

  void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const override {
    writer.begin_section(buckets_ * sizeof(Score));
    std::vector<const Score*> rows;
    for (const Bytes record : records) {
      if (record.size() != buckets_ * sizeof(Score))
        throw SqlError(SqlError::kCorrupt, "a stored sketch does not fit its table's options");
      writer.append(record);
      rows.push_back(reinterpret_cast<const Score*>(record.data()));
    }
    if (index_ == IndexChoice::kNone || rows.size() < kFewestIndexedRows) return;
    const auto runtime = connection.runtime();
    const IndexBuilder builder(*runtime, rows, buckets_, kind_for(rows.size()), connection.poll());
    writer.begin_section(builder.order().size());
    writer.append(builder.order());
    writer.begin_section(builder.list_bytes());
    builder.write_lists([&](Bytes lists) { writer.append(lists); });
  }

 private:
  // A dense index has a fixed 128 KiB a bucket, too much to rewrite with every small segment even on request.
  [[nodiscard]] IndexKind kind_for(uint32_t rows) const {
    constexpr uint32_t kFewestDenseRows = 4096;
    if (index_ == IndexChoice::kAuto) return smaller_index(rows);
    return index_ == IndexChoice::kDense && rows >= kFewestDenseRows ? IndexKind::kDense : IndexKind::kSparse;
  }

  int buckets_;
  IndexChoice index_;
};

// Shares a draft's records as they are now, so a search is not disturbed by later changes.
class DraftRecords final : public Records {
 public:
  explicit DraftRecords(const Draft& draft) : records_(draft.records) {}

  [[nodiscard]] size_t record_size() const override { return records_.front()->bytes.size(); }
  [[nodiscard]] const std::byte* locate(size_t record) const override { return records_[record]->bytes.data(); }
  [[nodiscard]] const std::byte* read(size_t record, size_t offset, size_t /*length*/) const override {
    return locate(record) + offset;
  }

 private:
  std::vector<std::shared_ptr<const Record>> records_;
};

}  // namespace

std::shared_ptr<const SegmentFormat> genome_format(const GenomeOptions& options) {
  return std::make_shared<GenomeFormat>(options);
}

std::shared_ptr<const SketchBlock> block_of(const SegmentReader& segment, int buckets, const Catalogue& catalogue) {
  if (segment.draft != nullptr) {
    return std::make_shared<SketchBlock>(SketchBlock{static_cast<uint32_t>(segment.draft->records.size()), buckets,
                                                     std::make_shared<DraftRecords>(*segment.draft), nullptr});
  }
  if (!segment.open->view) {
    const auto& stored = segment.open->stored;
    const size_t rows = stored->section(kScores).size();
    const bool indexed = stored->section_count() > kIndexOrder;
    if (stored->section(kScores).record_size() != buckets * sizeof(Score) || rows > kMaxBlockRows ||
        rows != stored->section(kKeys).size() ||
        (indexed && stored->section(kIndexLists).size() != static_cast<size_t>(buckets))) {
      catalogue.throw_damaged("a table's options do not fit its segments");
    }
    SketchBlock block{static_cast<uint32_t>(rows), buckets, std::make_shared<StoredRecords>(stored, kScores), nullptr};
    if (indexed) {
      block.index = std::make_shared<BlockIndex>(rows, std::make_shared<StoredRecords>(stored, kIndexOrder),
                                                 std::make_shared<StoredRecords>(stored, kIndexLists));
    }
    segment.open->view = std::make_shared<SketchBlock>(std::move(block));
  }
  return std::static_pointer_cast<const SketchBlock>(segment.open->view);
}

}  // namespace kindb::sql
