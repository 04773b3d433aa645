#include "sql/receptors/segments.h"

#include <array>
#include <cstring>

#include "engine/core/portable.h"
#include "sql/catalogue/stored_records.h"

namespace kindb::sql {
namespace {

// Records lie end to end in pages, none across two. A place is a page, an offset in it and a length.
enum ReceptorSection : uint8_t { kPlaces = 1, kRecordPages, kForward, kBackward };
struct RecordPlace {
  uint32_t page;
  uint16_t offset;
  uint16_t length;
};
constexpr size_t kRecordPageBytes = 32 << 10;

// A record is the count, five lengths, and those five texts.
using FieldLengths = std::array<uint16_t, 5>;
constexpr std::array kFields{&Receptor::cdr3, &Receptor::repertoire, &Receptor::v, &Receptor::j, &Receptor::locus};
constexpr size_t kRecordHeader = sizeof(int64_t) + sizeof(FieldLengths);
static_assert(kRecordHeader + kFields.size() * kLongestReceptorName <= kRecordPageBytes);

std::vector<std::string_view> cdr3s_of(std::span<const Bytes> records) {
  std::vector<std::string_view> cdr3s;
  for (const Bytes record : records) cdr3s.push_back(decode_receptor(record).cdr3);
  return cdr3s;
}

class ReceptorFormat final : public SegmentFormat {
 public:
  ReceptorFormat() : SegmentFormat(Cdr3Index::kMostSlots, kForward) {}

  [[nodiscard]] Bytes read(const storage::Segment& segment, size_t slot) const override {
    RecordPlace place{};
    std::memcpy(&place, segment.section(kPlaces).read(slot, 0, sizeof place), sizeof place);
    return {segment.section(kRecordPages).read(place.page, place.offset, place.length), place.length};
  }

  void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const override {
    std::vector<RecordPlace> places;
    std::vector<std::byte> pages;
    for (const Bytes record : records) {
      if (pages.size() % kRecordPageBytes + record.size() > kRecordPageBytes)
        pages.resize(round_up(pages.size(), kRecordPageBytes));
      places.push_back({static_cast<uint32_t>(pages.size() / kRecordPageBytes),
                        static_cast<uint16_t>(pages.size() % kRecordPageBytes), static_cast<uint16_t>(record.size())});
      pages.insert(pages.end(), record.begin(), record.end());
    }
    if (pages.size() > kRecordPageBytes) pages.resize(round_up(pages.size(), kRecordPageBytes));
    writer.write_section(places);
    writer.begin_section(std::min(pages.size(), kRecordPageBytes));
    writer.append(pages);

    const std::vector<std::string_view> cdr3s = cdr3s_of(records);
    std::array<std::vector<Cdr3Entry>, 2> sorted;
    connection.runtime()->parallel_for(
        sorted.size(), [&](size_t end, int) { sorted[end] = Cdr3Index::sort_entries(cdr3s, end == 1); });
    for (const auto& entries : sorted) writer.write_section(entries);
  }
};

}  // namespace

void encode_receptor(const Receptor& receptor, std::vector<std::byte>& record) {
  FieldLengths lengths{};
  size_t bytes = kRecordHeader;
  for (const auto field : kFields) bytes += (receptor.*field).size();
  record.reserve(bytes);
  record.resize(kRecordHeader);
  for (size_t field = 0; field < kFields.size(); ++field) {
    const Bytes text = std::as_bytes(std::span(receptor.*kFields[field]));
    lengths[field] = text.size();
    record.insert(record.end(), text.begin(), text.end());
  }
  std::memcpy(record.data(), &receptor.count, sizeof receptor.count);
  std::memcpy(&record[sizeof receptor.count], lengths.data(), sizeof lengths);
}

Receptor decode_receptor(Bytes record) {
  const auto require = [](bool sound) {
    if (!sound) throw SqlError(SqlError::kCorrupt, "a stored receptor is malformed");
  };
  require(record.size() >= kRecordHeader);
  Receptor receptor;
  FieldLengths lengths{};
  std::memcpy(&receptor.count, record.data(), sizeof receptor.count);
  std::memcpy(lengths.data(), &record[sizeof receptor.count], sizeof lengths);
  record = record.subspan(kRecordHeader);
  for (size_t field = 0; field < kFields.size(); record = record.subspan(lengths[field++])) {
    require(lengths[field] <= record.size());
    receptor.*kFields[field] = {reinterpret_cast<const char*>(record.data()), lengths[field]};
  }
  require(!receptor.cdr3.empty() && receptor.cdr3.size() <= kLongestCdr3);
  return receptor;
}

std::shared_ptr<const SegmentFormat> receptor_format() { return std::make_shared<ReceptorFormat>(); }

Cdr3Index index_of(const SegmentReader& segment, size_t records) {
  if (segment.draft == nullptr) {
    const auto& stored = segment.open->stored;
    return {stored->section(kForward).size(), std::make_shared<StoredRecords>(stored, kForward),
            std::make_shared<StoredRecords>(stored, kBackward)};
  }
  std::vector<Bytes> all;
  for (size_t slot = 0; slot < records; ++slot) all.push_back(segment.bytes(slot));
  return Cdr3Index::in_memory(cdr3s_of(all));
}

}  // namespace kindb::sql
