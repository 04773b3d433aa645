// A header, the blacklist, every label, every sketch's scores, and a CRC-32 of all that.
#include <fmt/format.h>
#include <isa-l/crc.h>

#include <deque>

#include "engine/io/sources.h"
#include "engine/sketch/sketch_file.h"

namespace kindb {
namespace {

constexpr uint32_t kCuddlVersion = 3;

struct [[gnu::packed]] Header {
  char magic[8];
  uint32_t version;
  uint32_t k;
  uint32_t buckets;
  uint32_t indexed_buckets;
  uint32_t score_encoder;
  uint16_t exponent;
  uint16_t mantissa;
  uint32_t hash;
  uint64_t seed;
  uint32_t canonical_rule;
  uint64_t blacklist;
  uint32_t blacklist_version;
  uint16_t key_mask;
  uint32_t sketches;
};
static_assert(sizeof(Header) == 66);

uint32_t extend_crc(uint32_t crc, const void* bytes, size_t count) {
  return crc32_gzip_refl(crc, static_cast<const unsigned char*>(bytes), count);
}

class CuddlFile final : public SketchFile {
 public:
  CuddlFile(std::unique_ptr<ByteStream> bytes, std::string path) : bytes_(std::move(bytes)), path_(std::move(path)) {
    const auto header = read<Header>();
    if (header.version != kCuddlVersion)
      fail(fmt::format("this is version {} of cuDDL's format; kindb reads version {}", +header.version, kCuddlVersion));
    if (header.score_encoder != 1 || header.hash != 1 || header.canonical_rule != 1 ||
        header.exponent + header.mantissa != 16) {
      fail("its sketches were not made by cuDDL's own hash and scores");
    }
    recipe.params = {.k = static_cast<int>(header.k),
                     .buckets = static_cast<int>(header.buckets),
                     .exponent = header.exponent,
                     .seed = header.seed};
    try {
      validate(recipe.params);
    } catch (const InputError& error) {
      fail(error.what());
    }
    // Counts are believed only as far as the bytes behind them arrive.
    const auto kmer_count = read<uint32_t>();
    if (kmer_count > Blacklist::kMostKmers) fail("its blacklist is too large");
    std::vector<uint64_t> kmers;
    while (kmers.size() < kmer_count) kmers.push_back(read<uint64_t>());
    if (!kmers.empty()) recipe.use(std::make_shared<Blacklist>(std::move(kmers), recipe.params));
    if (recipe.params.blacklist != header.blacklist) fail("its blacklist is damaged");
    while (labels_.size() < header.sketches) {
      const auto length = read<uint32_t>();
      if (length > 1 << 16) fail("a label is damaged");
      read_into(labels_.emplace_back(length, ' '));
    }
    if (labels_.empty()) check_end();
  }

  std::vector<Sketched> next() override {
    std::vector<Sketched> records;
    for (; !labels_.empty() && records.size() < kSketchesAtOnce; ++given_) {
      const std::string name = name_from_file(labels_.front());
      Sketch& sketch =
          records
              .emplace_back(Sketched{Sketch(recipe.params),
                                     name.empty() ? fmt::format("{}#{}", name_from_file(path_), given_) : name})
              .sketch;
      read_into({reinterpret_cast<char*>(sketch.scores.data()), sketch.scores.size() * sizeof(Score)});
      labels_.pop_front();
      if (labels_.empty()) check_end();
    }
    return records;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", path_, cause)); }

  void read_into(std::span<char> out) {
    if (bytes_->read(out) != out.size()) fail("the cuDDL database ends early: it is truncated");
    crc_ = extend_crc(crc_, out.data(), out.size());
  }

  template <class T>
  T read() {
    T value{};
    read_into({reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

  void check_end() {
    ended_ = true;
    const uint32_t expected = crc_;
    if (char extra = 0; read<uint32_t>() != expected || bytes_->read({&extra, 1}) != 0)
      fail("the checksum does not match: the cuDDL database is damaged");
  }

  std::unique_ptr<ByteStream> bytes_;
  std::string path_;
  uint32_t crc_ = 0;
  std::deque<std::string> labels_;
  size_t given_ = 0;
};

}  // namespace

std::unique_ptr<SketchFile> open_cuddl(std::unique_ptr<ByteStream> bytes, const std::string& path) {
  return std::make_unique<CuddlFile>(std::move(bytes), path);
}

void write_cuddl(const SketchesToWrite& sketches, OutputFile& out) {
  const SketchParams& params = sketches.recipe.params;
  if (params.hash != HashKind::kSplitmix) throw InputError("cuDDL can read only sketches made with hash=splitmix");
  uint32_t crc = 0;
  const auto write = [&]<class T>(std::span<const T> values) {
    crc = extend_crc(crc, values.data(), values.size_bytes());
    out.write(std::as_bytes(values));
  };
  const auto write_one = [&](const auto value) { write(std::span(&value, 1)); };
  const auto kmers = sketches.recipe.blacklist ? sketches.recipe.blacklist->kmers() : std::span<const uint64_t>();
  const auto buckets = static_cast<uint32_t>(params.buckets);
  write_one(Header{.magic = "CUDDLDB",
                   .version = kCuddlVersion,
                   .k = static_cast<uint32_t>(params.k),
                   .buckets = buckets,
                   .indexed_buckets = buckets,
                   .score_encoder = 1,
                   .exponent = static_cast<uint16_t>(params.exponent),
                   .mantissa = static_cast<uint16_t>(16 - params.exponent),
                   .hash = 1,
                   .seed = params.seed,
                   .canonical_rule = 1,
                   .blacklist = params.blacklist,
                   .blacklist_version = kmers.empty() ? 0U : 1U,
                   .key_mask = 0x7FFF,
                   .sketches = static_cast<uint32_t>(sketches.count)});
  write_one(static_cast<uint32_t>(kmers.size()));
  write(kmers);
  for (size_t number = 0; number < sketches.count; ++number) {
    const std::string label = sketches.name_of(number);
    write_one(static_cast<uint32_t>(label.size()));
    write(std::span(label));
  }
  for (size_t number = 0; number < sketches.count; ++number)
    write(std::span<const Score>(sketches.sketch_of(number).scores));
  write_one(crc);
}

}  // namespace kindb
