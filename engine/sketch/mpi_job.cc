// A part lists sketches and errors, each after its sample's number and whether that sample has more to give.
#include "engine/sketch/mpi_job.h"

#include "engine/ranks/spread.h"

namespace kindb {
namespace {

struct SketchJob {
  std::vector<Sample> samples;
  std::vector<std::vector<uint64_t>> sizes;  // of each sample's files
  Recipe recipe;
  bool per_record = false;

  // False if a file is one that only this process can read.
  bool measure_files() {
    for (const Sample& sample : samples) {
      sizes.emplace_back();
      for (const std::string& path : sample.paths) {
        const std::optional<uint64_t> size = shareable_size(path);
        if (!size) return false;
        sizes.back().push_back(*size);
      }
    }
    return true;
  }

  void run(Runtime& runtime, Range piece, const Outlet& outlet) const {
    constexpr size_t kPartBytes = 1 << 20;
    for (uint32_t sample = piece.begin; sample < piece.end; ++sample) {
      for (size_t file = 0; file < sizes[sample].size(); ++file)
        require_shared(samples[sample].paths[file], sizes[sample][file]);
    }
    FileSketches files(runtime, {samples.begin() + piece.begin, samples.begin() + piece.end}, recipe, per_record);
    Packer part;
    for (;;) {
      std::optional<Sketched> one;
      std::optional<std::string> error;
      try {
        if (one = files.next(outlet.poll()); !one) break;
      } catch (const InputError& bad_file) {
        error = bad_file.what();
      }
      part.put(piece.begin + files.sample(), files.within_sample(), error);
      if (one) part.put(to_blob(one->sketch), one->name, one->min_count, one->taxon, one->lineage);
      if (error || part.bytes.size() >= kPartBytes) outlet.give(std::exchange(part.bytes, {}));
    }
    outlet.give(std::move(part.bytes));
  }
};

// A piece should keep all of a rank's threads or GPU lanes busy, unless that leaves other ranks without one.
std::vector<Range> pieces_of_samples(std::span<const Sample> samples, const Settings& settings) {
  constexpr size_t kFilesForGpu = 2048, kFilesForThread = 4, kOpeningBytes = 16 << 10;
  const size_t ranks = settings.team->size();
  const size_t filling =
      settings.device == DeviceChoice::kGpu ? kFilesForGpu : kFilesForThread * (settings.threads - 1);
  std::vector<double> costs;
  for (const Sample& sample : samples) costs.push_back(static_cast<double>(sample.bytes + kOpeningBytes));
  return cut_into_pieces(costs, ranks, std::max<size_t>(std::min(filling, samples.size() / ranks), 1));
}

}  // namespace

Work sketch_work(Runtime& runtime, Briefing& briefing) {
  SketchJob job;
  std::vector<uint64_t> blacklist;
  briefing.take(job.sizes, job.recipe.params, job.recipe.min_count, blacklist, job.per_record);
  if (job.recipe.params.blacklist != 0)
    job.recipe.use(std::make_shared<Blacklist>(std::move(blacklist), job.recipe.params));
  job.samples.resize(job.sizes.size());
  for (Sample& sample : job.samples) briefing.take(sample.paths, sample.bytes);
  return std::bind_front(&SketchJob::run, std::move(job), std::ref(runtime));
}

SpreadSketches::SpreadSketches(Runtime& runtime, std::vector<Sample> samples, Recipe recipe, bool per_record) {
  const Settings& settings = runtime.settings();
  SketchJob job{std::move(samples), {}, std::move(recipe), per_record};
  if (settings.team != nullptr && job.measure_files()) {
    Brief brief(*settings.team, JobKind::kSketch);
    brief.put(job.sizes, job.recipe.params, job.recipe.min_count,
              job.recipe.blacklist ? job.recipe.blacklist->kmers() : std::span<const uint64_t>(), per_record);
    for (const Sample& sample : job.samples) brief.put(sample.paths, sample.bytes);
    spread_ = Spread::start(settings, pieces_of_samples(job.samples, settings), std::move(brief),
                            std::bind_front(&SketchJob::run, job, std::ref(runtime)));
  }
  if (!spread_) alone_.emplace(runtime, std::move(job.samples), std::move(job.recipe), per_record);
}

SpreadSketches::~SpreadSketches() = default;

std::optional<Sketched> SpreadSketches::next(const Poll& poll) {
  if (alone_) return alone_->next(poll);
  while (unread_.empty()) {
    std::optional<std::string> part = spread_->next(poll);
    if (!part) return std::nullopt;
    unread_ = part_ = std::move(*part);
  }
  Unpacker in(unread_);
  std::optional<std::string> error;
  in.take(sample_, within_sample_, error);
  unread_ = in.rest();
  if (error) throw InputError(*error);
  Sketched one{sketch_from_blob(in.next<std::vector<std::byte>>())};
  in.take(one.name, one.min_count, one.taxon, one.lineage);
  unread_ = in.rest();
  return one;
}

}  // namespace kindb
