#include "sql/receptors/segments.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>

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

// A record is the count and five texts, and then its details, if it has any, as four more. Texts are stored as their
// lengths, followed by their letters.
using TextLength = uint16_t;
static_assert(sizeof(int64_t) + 9 * sizeof(TextLength) + kLongestCdr3 + kLongestJunction + 7 * kLongestReceptorName <=
              kRecordPageBytes);

size_t bytes_of_texts(std::span<const std::string_view> texts) {
  size_t bytes = texts.size() * sizeof(TextLength);
  for (const std::string_view text : texts) bytes += text.size();
  return bytes;
}

// Returns the end of what it wrote.
std::byte* put_texts(std::span<const std::string_view> texts, std::byte* lengths) {
  std::byte* letters = lengths + texts.size() * sizeof(TextLength);
  for (const std::string_view text : texts) {
    const auto length = static_cast<TextLength>(text.size());
    std::memcpy(lengths, &length, sizeof length);
    lengths += sizeof length;
    letters = std::ranges::copy(std::as_bytes(std::span(text)), letters).out;
  }
  return letters;
}

void require_sound_record(bool sound) {
  if (!sound) throw SqlError(SqlError::kCorrupt, "a stored receptor is malformed");
}

template <size_t Count>
std::array<std::string_view, Count> take_texts(Bytes& record) {
  std::array<TextLength, Count> lengths{};
  require_sound_record(record.size() >= sizeof lengths);
  std::memcpy(lengths.data(), record.data(), sizeof lengths);
  record = record.subspan(sizeof lengths);
  std::array<std::string_view, Count> texts;
  for (size_t at = 0; at < Count; record = record.subspan(lengths[at++])) {
    require_sound_record(lengths[at] <= record.size());
    texts[at] = {reinterpret_cast<const char*>(record.data()), lengths[at]};
  }
  return texts;
}

Receptor take_receptor(Bytes& record) {
  int64_t count = 0;
  require_sound_record(record.size() >= sizeof count);
  std::memcpy(&count, record.data(), sizeof count);
  record = record.subspan(sizeof count);
  const auto [cdr3, repertoire, v, j, locus] = take_texts<5>(record);
  require_sound_record(!cdr3.empty() && cdr3.size() <= kLongestCdr3);
  return {repertoire, cdr3, v, j, locus, count};
}

std::vector<std::string_view> cdr3s_of(std::span<const Bytes> records) {
  std::vector<std::string_view> cdr3s;
  cdr3s.reserve(records.size());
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

  // The index is sorted while the records are written.
  void write(storage::SegmentWriter& writer, std::span<const Bytes> records, Connection& connection) const override {
    constexpr size_t kWorthAThread = 1 << 14;
    const std::shared_ptr<Runtime> runtime = connection.runtime();
    auto sorted = std::async(records.size() < kWorthAThread ? std::launch::deferred : std::launch::async, [&] {
      const std::vector<std::string_view> cdr3s = cdr3s_of(records);
      std::array<std::vector<Cdr3Entry>, 2> ends;
      runtime->parallel_for(
          ends.size(), [&](size_t end, int) { ends[end] = Cdr3Index::sort_entries(cdr3s, end == 1, runtime.get()); });
      return ends;
    });
    write_records(writer, records);
    for (const auto& entries : sorted.get()) writer.write_section(entries);
  }

 private:
  static void write_records(storage::SegmentWriter& writer, std::span<const Bytes> records) {
    std::vector<RecordPlace> places;
    places.reserve(records.size());
    size_t end = 0;
    for (const Bytes record : records) {
      if (end % kRecordPageBytes + record.size() > kRecordPageBytes) end = round_up(end, kRecordPageBytes);
      places.push_back({static_cast<uint32_t>(end / kRecordPageBytes), static_cast<uint16_t>(end % kRecordPageBytes),
                        static_cast<uint16_t>(record.size())});
      end += record.size();
    }
    writer.write_section(places);
    std::vector<std::byte> page(std::min(end, kRecordPageBytes));
    writer.begin_section(page.size());
    for (size_t slot = 0; slot < records.size(); ++slot) {
      const auto rest = std::copy(records[slot].begin(), records[slot].end(), page.begin() + places[slot].offset);
      if (slot + 1 < records.size() && places[slot + 1].page == places[slot].page) continue;
      std::fill(rest, page.end(), std::byte{0});
      writer.append(page);
    }
  }
};

}  // namespace

void encode_receptor(const Receptor& receptor, const ReceptorDetails& details, std::vector<std::byte>& record) {
  const std::array texts{receptor.cdr3, receptor.repertoire, receptor.v, receptor.j, receptor.locus};
  std::array<std::string_view, kDetailColumns.size()> more;
  for (size_t at = 0; at < more.size(); ++at) more[at] = details.*kDetailColumns[at].field;
  record.resize(sizeof receptor.count + bytes_of_texts(texts) + (details.empty() ? 0 : bytes_of_texts(more)));
  std::memcpy(record.data(), &receptor.count, sizeof receptor.count);
  std::byte* end = put_texts(texts, record.data() + sizeof receptor.count);
  if (!details.empty()) put_texts(more, end);
}

Receptor decode_receptor(Bytes record) { return take_receptor(record); }

ReceptorDetails decode_details(Bytes record) {
  take_receptor(record);
  ReceptorDetails details;
  if (record.empty()) return details;
  const auto texts = take_texts<kDetailColumns.size()>(record);
  for (size_t at = 0; at < texts.size(); ++at) details.*kDetailColumns[at].field = texts[at];
  require_sound_record(details.junction.size() <= kLongestJunction);
  return details;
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
