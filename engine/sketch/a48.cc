// Header lines are "#key<TAB>value". Each record ends with a line of its scores less an offset, in base 64 with the
// digits '0' to 'o', and with "#haskmers" a second line of k-mers.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "engine/io/line_reader.h"
#include "engine/io/sources.h"
#include "engine/sketch/sketch_file.h"

namespace kindb {
namespace {

class A48File final : public SketchFile {
 public:
  // Only a record tells the number of buckets, so the first is read now.
  A48File(std::unique_ptr<ByteStream> bytes, const std::string& path)
      : lines_(std::move(bytes), path), stem_(name_from_file(path)) {
    header_ = {.k = 0, .buckets = 0, .hash = HashKind::kBbtools, .seed = 0};
    first_ = read_record();
    if (!first_) lines_.fail("not FASTA or FASTQ, and as a BBTools A48 file it holds no sketch");
    recipe.params = header_;
  }

  std::vector<Sketched> next() override {
    std::vector<Sketched> records;
    while (records.size() < kSketchesAtOnce) {
      std::optional<Sketched> record = first_ ? std::exchange(first_, std::nullopt) : read_record();
      ended_ = !record;
      if (ended_) break;
      record->sketch.params = recipe.params;
      records.push_back(std::move(*record));
    }
    return records;
  }

 private:
  struct Fields {
    std::optional<std::string> name;
    std::optional<int64_t> taxon;
    std::optional<std::string> lineage;
    SequenceStats stats;
    std::optional<double> gc;
    std::optional<int> length;
    int offset = 0;
    bool has_kmers = false;
    bool begun = false;
  };

  template <class Number>
  [[nodiscard]] Number number(std::string_view text) const {
    Number value{};
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (status != std::errc() || end != text.data() + text.size()) lines_.fail("expected a number after the key");
    return value;
  }

  // Joined files repeat their header, which must then agree.
  template <class Value>
  void set_header(Value& field, const Value& value) const {
    if (records_ != 0 && field != value) lines_.fail("the parameters change within the file");
    field = value;
  }

  void read_field(std::string_view line, Fields& fields) {
    const std::string_view key = line.substr(0, line.find_first_of("\t ")),
                           value = line.substr(std::min(line.size(), key.size() + 1));
    if (key == "#k") return set_header(header_.k, number<int>(value));
    if (key == "#seed")
      return set_header(header_.seed, value.starts_with('-') ? number<int64_t>(value) : number<uint64_t>(value));
    if (key == "#exponent") return set_header(header_.exponent, number<int>(value));
    if (key == "#blacklist") return set_header(blacklist_name, std::optional<std::string>(value));
    if (key == "#name" && !value.empty()) fields.name = value;
    if (key == "#file" && !fields.name && !value.empty()) fields.name = name_from_file(std::string(value));
    if (key == "#tid") fields.taxon = number<int64_t>(value);
    if (key == "#lineage") fields.lineage = value;
    if (key == "#bases") fields.stats.bases = number<uint64_t>(value);
    if (key == "#contigs") fields.stats.contigs = number<uint64_t>(value);
    if (key == "#gc") fields.gc = number<double>(value);
    if (key == "#len") fields.length = number<int>(value);
    if (key == "#offset") fields.offset = number<uint8_t>(value);
    if (key == "#haskmers") fields.has_kmers = value != "0";
    fields.begun = fields.begun || key == "#id" || fields.name || fields.length;
  }

  [[nodiscard]] std::vector<Score> read_scores(std::string_view line, int offset) const {
    const uint32_t base = offset << (16 - header_.exponent);
    std::vector<Score> scores;
    scores.reserve(header_.buckets);
    for (size_t at = 0; at <= line.size(); ++at) {
      uint32_t value = 0;
      const size_t start = at;
      for (; at < line.size() && line[at] >= '0' && line[at] <= 'o' && value <= UINT16_MAX; ++at)
        value = value * 64 + (line[at] - '0');
      if (at == start || (at < line.size() && line[at] != '\t') || value + base > UINT16_MAX)
        lines_.fail("a score is malformed");
      scores.push_back(value + base);
    }
    return scores;
  }

  std::optional<Sketched> read_record() {
    Fields fields;
    std::optional<std::string_view> line;
    while ((line = lines_.next()) && line->starts_with('#')) read_field(*line, fields);
    if (!line && fields.begun) lines_.fail("the file ends within a record: it is truncated");
    if (!line) return std::nullopt;
    if (header_.k == 0) lines_.fail("not FASTA or FASTQ, and as a BBTools A48 file it lacks its #k line");
    const auto buckets = static_cast<int>(std::ranges::count(*line, '\t') + 1);
    if (records_ == 0) header_.buckets = fields.length.value_or(buckets);
    if (buckets != header_.buckets)
      lines_.fail(fmt::format("{} scores instead of {}; is the file truncated?", buckets, header_.buckets));
    try {
      validate(header_);
    } catch (const InputError& error) {
      lines_.fail(error.what());
    }
    Sketched record{Sketch(header_), fields.name.value_or(fmt::format("{}#{}", stem_, records_)), std::nullopt,
                    fields.taxon, std::move(fields.lineage)};
    record.sketch.scores = read_scores(*line, fields.offset);
    record.sketch.stats = fields.stats;
    if (fields.gc >= 0 && fields.gc <= 1 && fields.stats.bases < uint64_t{1} << 53) {
      record.sketch.stats.acgt = fields.stats.bases;
      record.sketch.stats.gc = std::llround(*fields.gc * static_cast<double>(fields.stats.bases));
    }
    if (fields.has_kmers && lines_.next().value_or("#").starts_with('#'))
      lines_.fail("the record's line of k-mers is missing");
    ++records_;
    return record;
  }

  LineReader lines_;
  std::string stem_;
  SketchParams header_;
  size_t records_ = 0;
  std::optional<Sketched> first_;
};

// A value ends at a tab or a line's end, and the format has no quoting.
std::string on_one_line(std::string_view text) {
  std::string encoded;
  for (const char letter : text)
    encoded += letter >= 0 && letter < ' ' ? fmt::format("%{:02X}", static_cast<int>(letter)) : std::string(1, letter);
  return encoded;
}

}  // namespace

std::unique_ptr<SketchFile> open_a48(std::unique_ptr<ByteStream> bytes, const std::string& path) {
  return std::make_unique<A48File>(std::move(bytes), path);
}

// No offset is written: BBTools reads the lowest score of an offset record as an empty bucket.
void write_a48(const SketchesToWrite& sketches, OutputFile& out) {
  const SketchParams& params = sketches.recipe.params;
  if (params.hash != HashKind::kBbtools) throw InputError("BBTools can read only sketches made with hash=bbtools");
  out.write(
      fmt::format("#k\t{}\n#seed\t{}\n#exponent\t{}\n", params.k, static_cast<int64_t>(params.seed), params.exponent));
  if (sketches.recipe.blacklist) out.write(fmt::format("#blacklist\t{}\n", on_one_line(sketches.blacklist_name)));
  for (size_t number = 0; number < sketches.count; ++number) {
    const Sketch sketch = sketches.sketch_of(number);
    std::string text = fmt::format("#id\t{}\n#name\t{}\n#bases\t{}\n#contigs\t{}\n", number,
                                   on_one_line(sketches.name_of(number)), sketch.stats.bases, sketch.stats.contigs);
    if (const auto gc = sketch.stats.gc_fraction()) text += fmt::format("#gc\t{:.4f}\n", *gc);
    text += fmt::format("#len\t{}\n", params.buckets);
    for (const Score score : sketch.scores) {
      for (int shift = score >= 4096 ? 12 : score >= 64 ? 6 : 0; shift >= 0; shift -= 6)
        text += static_cast<char>('0' + (score >> shift & 63));
      text += '\t';
    }
    text.back() = '\n';
    out.write(text);
  }
}

}  // namespace kindb
