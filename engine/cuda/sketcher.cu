#include <algorithm>

#include "engine/cuda/gpu.cuh"
#include "engine/cuda/inflate.cuh"
#include "engine/io/gzip.h"
#include "engine/io/sources.h"
#include "engine/sketch/gpu.h"

namespace kindb::cuda {
namespace {

// One warp inflates a whole file, at about 20 MB/s, and its batch waits for it.
constexpr size_t kLargestInflated = 16 << 20;

// What a look at a file's two ends tells.
struct Plan {
  size_t text_bytes = 0;  // 0 leaves the file to the cores
  bool gzip = false;
  bool inflate_on_gpu = false;
  size_t text_at = 0;
  size_t compressed_at = 0;
};

size_t aligned(size_t bytes) { return round_up(bytes, Text::kAlignment); }

class DeviceSketcher final : public GpuSketcher {
 public:
  DeviceSketcher(CudaGpu& gpu, Runtime& runtime, const Recipe& recipe, int workers, ReadOptions options)
      : staging_(gpu.staging),
        runtime_(runtime),
        params_(recipe.params),
        lease_(gpu.lease(std::min(gpu.memory.budget() / 2 / workers, size_t{6} << 30))),
        options_(std::move(options)),
        inflates_(runtime.settings().decompression != Decompression::kCpu && can_inflate()),
        stream_(gpu.memory),
        blacklist_(stream_, recipe.blacklist ? recipe.blacklist->hashes() : std::span<const uint64_t>()) {}

  [[nodiscard]] size_t fitting(std::span<const Sample> samples) const override {
    // Plain text needs no long runs, and short ones cross the bus while others are hashed.
    constexpr size_t kPlainWeight = 12, kCompressedWeight = 5;
    size_t count = 0;
    for (size_t bytes = 0; count < samples.size(); ++count) {
      bytes += samples[count].bytes * (samples[count].paths[0].ends_with(".gz") ? kCompressedWeight : kPlainWeight) +
               bytes_per_file();
      if (bytes > lease_.bytes) break;
    }
    return std::max<size_t>(count, 1);
  }

  std::vector<std::optional<Sketch>> sketch(std::span<const Sample> samples) override {
    std::vector<Plan> plans(samples.size());
    runtime_.parallel_for(samples.size(), [&](size_t i, int) { plans[i] = plan_for(samples[i], gpu_inflates(i)); });
    std::vector<size_t> chosen;
    size_t bytes = 0;
    for (size_t i = 0; i < plans.size(); ++i) {
      Plan& plan = plans[i];
      plan.text_at = bytes;
      plan.compressed_at = bytes + aligned(plan.text_bytes);
      const size_t end = plan.compressed_at + (plan.inflate_on_gpu ? aligned(samples[i].bytes) : 0);
      if (plan.text_bytes == 0 || end + (chosen.size() + 1) * bytes_per_file() > lease_.bytes) continue;
      bytes = end;
      chosen.push_back(i);
    }
    std::vector<std::optional<Sketch>> sketches(samples.size());
    if (chosen.empty()) return sketches;

    // Whole steps let the pool reuse one batch's memory for the next.
    const Array<char> memory(stream_, std::max(bytes, std::min(round_up(bytes, 256 << 20),
                                                               lease_.bytes - chosen.size() * bytes_per_file())));
    std::vector<FileTally> tallies(chosen.size());
    runtime_.parallel_for(chosen.size(), [&](size_t i, int) {
      tallies[i].doubtful = !upload(samples[chosen[i]], plans[chosen[i]], memory.data());
    });
    std::vector<Text> texts;
    std::vector<GzipFile> compressed;
    for (const size_t i : chosen) {
      const Text text{memory.data() + plans[i].text_at, static_cast<uint32_t>(plans[i].text_bytes)};
      if (plans[i].inflate_on_gpu && !tallies[texts.size()].doubtful) {
        compressed.push_back(
            {memory.data() + plans[i].compressed_at, samples[i].bytes, text, static_cast<uint32_t>(texts.size())});
      }
      texts.push_back(text);
    }
    const Array<FileTally> tallied(stream_, tallies);
    const Array<Text> all_texts(stream_, texts);
    if (!compressed.empty()) inflate(stream_, compressed, tallied.data());
    const Array<Score> scored = sketch_texts(stream_, all_texts, std::ranges::max(texts, {}, &Text::length).length,
                                             params_, blacklist_, tallied.data());
    stream_.wait_asleep();
    std::vector<Score> scores(scored.size());
    scored.download(scores);
    tallied.download(tallies);
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (tallies[i].doubtful) continue;
      Sketch& sketch = sketches[chosen[i]].emplace(params_);
      sketch.stats = {tallies[i].bases, tallies[i].contigs, tallies[i].acgt, tallies[i].gc};
      std::copy_n(&scores[i * params_.buckets], params_.buckets, sketch.scores.begin());
    }
    return sketches;
  }

 private:
  [[nodiscard]] size_t bytes_per_file() const { return params_.buckets * (sizeof(uint64_t) + sizeof(Score)) + 1024; }

  // The cores take a share of the gzip files, at which they and the GPUs finish together.
  [[nodiscard]] bool gpu_inflates(size_t file) const {
    constexpr size_t kCoresWorthAGpu = 128;
    const Settings& settings = runtime_.settings();
    const size_t cores = settings.decompression == Decompression::kGpu ? 0 : settings.threads;
    return inflates_ && file * cores % (cores + kCoresWorthAGpu * settings.gpu_numbers.size()) >= cores;
  }

  [[nodiscard]] Plan plan_for(const Sample& sample, bool on_gpu) const {
    if (sample.paths.size() != 1 || sample.bytes < 18 || sample.bytes > kLargestFile) return {};
    try {
      const auto head = PrefixedStream::peek(open_raw(sample.paths[0]));
      if (head->head().starts_with('>')) return {.text_bytes = sample.bytes};
      if (!head->head().starts_with(kGzipMagic) || is_bgzf(head->head()) || is_reads_file(sample.paths[0])) return {};
      uint32_t length = 0;
      open_raw(sample.paths[0], {}, sample.bytes - sizeof length)
          ->read({reinterpret_cast<char*>(&length), sizeof length});
      // A truncated file's last bytes are any number at all.
      if (length > kLargestFile || (length > 1000 && length / 10 > sample.bytes) || length < sample.bytes / 2)
        return {};
      return {.text_bytes = length, .gzip = true, .inflate_on_gpu = on_gpu && length <= kLargestInflated};
    } catch (const InputError&) {
      return {};
    }
  }

  // False if the file is not as planned.
  bool upload(const Sample& sample, const Plan& plan, char* memory) {
    try {
      auto bytes = open_raw(sample.paths[0], options_);
      if (plan.gzip && !plan.inflate_on_gpu) bytes = inflate_gzip(std::move(bytes), sample.paths[0]);
      const size_t length = plan.inflate_on_gpu ? sample.bytes : plan.text_bytes;
      char more = 0;
      return staging_.upload(*bytes, memory + (plan.inflate_on_gpu ? plan.compressed_at : plan.text_at), length,
                             stream_, runtime_.settings()) == length &&
             bytes->read({&more, 1}) == 0;
    } catch (const InputError&) {
      return false;
    }
  }

  Staging& staging_;
  Runtime& runtime_;
  SketchParams params_;
  CudaGpu::Lease lease_;
  ReadOptions options_;
  bool inflates_;
  Stream stream_;
  Array<uint64_t> blacklist_;
};

}  // namespace
}  // namespace kindb::cuda

namespace kindb {

std::unique_ptr<GpuSketcher> make_gpu_sketcher(Gpu& gpu, Runtime& runtime, const Recipe& recipe, int workers,
                                               const ReadOptions& options) {
  return std::make_unique<cuda::DeviceSketcher>(cuda::CudaGpu::of(gpu), runtime, recipe, workers, options);
}

bool gpus_can_inflate() { return cuda::can_inflate(); }

}  // namespace kindb
