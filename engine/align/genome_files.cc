#include "engine/align/genome_files.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <shared_mutex>
#include <system_error>
#include <tuple>
#include <utility>

#include "engine/core/error.h"
#include "engine/runtime/spill.h"

namespace kindb::align {
namespace {

using RecordKey = std::array<uint64_t, 3>;

RecordKey key_of(const SequenceStats& stats) { return {stats.bases, stats.acgt, stats.gc}; }

uint64_t digest_of(const Sketch& sketch) {
  return XXH3_64bits(sketch.scores.data(), sketch.scores.size() * sizeof(Score));
}

// Gives up as soon as the file proves to hold more than was sketched.
std::optional<PackedGenome> read_whole_file(const std::string& path, const SequenceStats& stats,
                                            const ReadOptions& options) {
  try {
    SequenceReader reader(open_bytes(path, options), path);
    GenomePacker packer(static_cast<Position>(stats.bases));
    for (uint64_t contigs = 0; reader.next_record(); ++contigs) {
      if (contigs == stats.contigs || !packer.add_record(reader, static_cast<Position>(stats.bases)))
        return std::nullopt;
    }
    return std::move(packer).finish();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

// Packed genomes in a temporary file that has no name.
class GenomeFiles::Shelf {
 public:
  struct Place {
    uint64_t offset;
    size_t bytes;
  };

  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  Place put(const PackedGenome& genome) {
    std::call_once(opened_, [&] {
      descriptor_ = open_temporary_file();
      if (descriptor_ < 0) fail();
    });
    std::vector<std::byte> bytes = genome.to_bytes();
    const Place place{size_.fetch_add(bytes.size()), bytes.size()};
    transfer(pwrite, bytes, place.offset);
    return place;
  }

  [[nodiscard]] PackedGenome get(Place place) const {
    std::vector<std::byte> bytes(place.bytes);
    transfer(pread, bytes, place.offset);
    return PackedGenome::from_bytes(bytes).value();
  }

 private:
  [[noreturn]] static void fail() {
    throw std::system_error(errno, std::generic_category(), "a temporary file of sequences (in TMPDIR)");
  }

  template <class Call>
  void transfer(Call call, std::span<std::byte> bytes, uint64_t offset) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = call(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
      if (count <= 0) fail();
      done += count;
    }
  }

  std::once_flag opened_;
  int descriptor_ = -1;
  std::atomic<uint64_t> size_ = 0;
};

struct GenomeFiles::Record {
  RecordKey key;
  std::string name;
  Shelf::Place place;
  uint64_t fingerprint;
  uint64_t sketch_digest = 0;  // made at first need, and accessed atomically
};

struct GenomeFiles::File {
  std::shared_mutex mutex;
  std::optional<bool> is_assembly;
  Position shelved_up_to = 0;   // the longest record that is kept
  std::vector<Record> records;  // by key and name
};

GenomeFiles::GenomeFiles(Recipe recipe, Position spare_bases)
    : recipe_(std::move(recipe)), spare_bases_(spare_bases), shelf_(std::make_unique<Shelf>()) {}

GenomeFiles::~GenomeFiles() = default;

GenomeFiles::File& GenomeFiles::file_at(const std::string& path) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<File>& file = files_[path];
  if (!file) file = std::make_unique<File>();
  return *file;
}

bool GenomeFiles::is_assembly(const std::string& path, const ReadOptions& options) {
  if (path.empty() || path == "-") return false;
  File& file = file_at(path);
  const std::lock_guard lock(file.mutex);
  if (file.is_assembly) return *file.is_assembly;
  // The kernel's own files look regular but empty, and reading one may wait for ever.
  std::error_code failure;
  const uintmax_t bytes = std::filesystem::file_size(path, failure);
  try {
    if (failure || bytes == 0) return file.is_assembly.emplace(false);
    SequenceReader reader(open_bytes(path, options), path);
    return file.is_assembly.emplace(!reader.is_fastq() && reader.next_record());
  } catch (const InputError&) {
    return file.is_assembly.emplace(false);
  }
}

std::optional<PackedGenome> GenomeFiles::read(const std::string& path, const std::string& name, const Sketch& sketch,
                                              const ReadOptions& options) {
  if (sketch.stats.bases > kMostBases || !is_assembly(path, options)) return std::nullopt;
  const auto bases = static_cast<Position>(sketch.stats.bases);
  File& file = file_at(path);
  const auto shelved_up_to = [&] {
    const std::shared_lock lock(file.mutex);
    return file.shelved_up_to;
  };
  if (sketch.stats.contigs != 1 || shelved_up_to() == 0) {
    if (auto genome = read_whole_file(path, sketch.stats, options))
      return genome->sketch(recipe_, options.stop) == sketch ? std::move(genome) : std::nullopt;
  }
  if (sketch.stats.contigs != 1) return std::nullopt;
  if (shelved_up_to() < bases) {
    const std::lock_guard lock(file.mutex);
    if (file.shelved_up_to < bases)
      shelve_records(file, path, std::max(spare_bases_, std::min(2 * bases, kMostBases)), options);
  }
  const std::shared_lock lock(file.mutex);
  return find_record(file, name, sketch, options.stop);
}

// A version that knows nothing of stored sequences may have replaced the sketch since.
std::optional<PackedGenome> GenomeFiles::read(std::vector<std::byte> stored, const std::string& path,
                                              const std::string& name, const Sketch& sketch,
                                              const ReadOptions& options) {
  std::optional<PackedGenome> genome = PackedGenome::from_bytes(std::exchange(stored, {}));
  if (genome && genome->sketch(recipe_, options.stop) == sketch) return genome;
  genome.reset();
  return read(path, name, sketch, options);
}

void GenomeFiles::shelve_records(File& file, const std::string& path, Position most_bases, const ReadOptions& options) {
  try {
    SequenceReader reader(open_bytes(path, options), path);
    while (reader.next_record()) {
      std::string name = reader.record_name();
      GenomePacker packer;
      if (!packer.add_record(reader, most_bases, GenomePacker::Rest::kSkip)) continue;
      const PackedGenome genome = std::move(packer).finish();
      if (genome.size() > file.shelved_up_to)
        file.records.push_back({key_of(genome.stats()), std::move(name), shelf_->put(genome), genome.fingerprint()});
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the records before the fault may still serve
  }
  std::ranges::stable_sort(file.records, {}, [](const Record& record) { return std::tie(record.key, record.name); });
  file.shelved_up_to = most_bases;
}

// Isolates of an outbreak can share a sketch. The name then decides, and a genome that was renamed is found only if
// every record with its sketch has the same sequence.
std::optional<PackedGenome> GenomeFiles::find_record(File& file, const std::string& name, const Sketch& sketch,
                                                     const std::stop_token& stop) {
  const auto alike = std::ranges::equal_range(file.records, key_of(sketch.stats), {}, &Record::key);
  const auto named = std::ranges::equal_range(alike, name, {}, &Record::name);
  // A first word that several records share has had "#" and more added to it.
  const auto named_alike = std::ranges::equal_range(alike, name.substr(0, name.rfind('#')), {}, &Record::name);
  const uint64_t wanted = digest_of(sketch);
  for (const auto& candidates : {named, named_alike, alike}) {
    const Record* found = nullptr;
    for (Record& record : candidates) {
      const std::atomic_ref digest(record.sketch_digest);
      if (digest == 0) digest = digest_of(shelf_->get(record.place).sketch(recipe_, stop));
      if (digest != wanted) continue;
      if (found != nullptr && found->fingerprint != record.fingerprint) return std::nullopt;
      found = &record;
    }
    if (found != nullptr) return shelf_->get(found->place);
  }
  return std::nullopt;
}

}  // namespace kindb::align
