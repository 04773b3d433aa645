// Three threads work on successive batches. One reads and classifies, one compresses and downloads, and the caller's
// visits the results.
#include <algorithm>
#include <system_error>
#include <thread>

#include "engine/cuda/classifier.cuh"
#include "engine/cuda/deflate.cuh"
#include "engine/cuda/output_texts.cuh"
#include "engine/filter/gpu_split.h"
#include "engine/io/reads.h"

namespace kindb::cuda {
namespace {

struct BatchOnGpu {
  OutputTexts texts;
  bool fastq;
  std::vector<Tally> shared;
};

class DeviceSplitter final : public GpuSplitter {
 public:
  DeviceSplitter(CudaGpu& gpu, CudaGpu::Lease lease, Runtime& runtime, const ClassifyJob& job,
                 const std::stop_token& stop)
      : gpu_(gpu),
        lease_(std::move(lease)),
        runtime_(runtime),
        filters_(job.filters),
        classifier_(gpu, runtime, sorting_, job, stop) {
    sorting_.wait();
  }

  bool classify(const ClassifyJob& job, const MateFiles& sample, const std::function<void(ClassifiedReads&)>& visit,
                const Poll& poll) override {
    // Up to four batches' outputs are in host memory at once.
    const size_t for_host = runtime_.settings().memory / 8 * DeviceReads::kBatchesInMemory;
    const size_t wanted = std::min(DeviceReads::memory_for(sample), for_host);
    const CudaGpu::Lease lease = gpu_.lease(std::min(2 * wanted, (gpu_.memory.budget() - lease_.bytes) / 4 * 3));
    bool whole = false;
    Channel<BatchOnGpu> classified(1);
    Channel<ClassifiedReads> made(1);
    std::jthread sorter, maker;
    try {
      sorter = std::jthread([&](const std::stop_token& stop) {
        classified.fill([&] { whole = classify_batches(job, sample, lease.bytes / 2, classified, stop); });
      });
      maker = std::jthread([&](const std::stop_token& stop) {
        made.fill([&] {
          while (const std::optional<BatchOnGpu> batch = classified.pop([&] { throw_if_stopped(stop); }))
            made.push(make_outputs(job, sample, *batch, lease.bytes / 6, stop), stop);
        });
      });
    } catch (const std::system_error&) {
      return false;  // the cores need no further thread
    }
    while (std::optional<ClassifiedReads> batch = made.pop(poll)) {
      visit(*batch);
      const std::lock_guard lock(spares_mutex_);
      spares_.push_back(std::move(batch->made));
    }
    return whole;
  }

 private:
  bool classify_batches(const ClassifyJob& job, const MateFiles& sample, size_t memory, Channel<BatchOnGpu>& classified,
                        const std::stop_token& stop) {
    const DeviceReads::Options options{
        .memory = memory,
        .alphabet = job.filters[0]->options().params.alphabet,
        .interleaved = job.options.interleaved,
        .longest_read = std::min(classifier_.longest_read(),
                                 ReadsFile::longest_record(runtime_.settings().memory, job.options.keep_text))};
    DeviceReads reads(gpu_, runtime_, sorting_, sample, options, stop);
    std::vector<uint8_t> flags;
    bool wants_mates = false;
    for (const std::optional<Compression>& output : job.outputs) {
      wants_mates = wants_mates || (output && flags.size() % 2 == 1);
      flags.push_back(output ? 1 : 0);
    }
    const Array<uint8_t> written(sorting_, flags);
    while (const std::optional<DeviceBatch> batch = reads.next()) {
      if (!batch->paired && wants_mates) return false;
      const auto [classes, shared] = classifier_.classify(*batch, stop);
      classified.push({gather_outputs(sorting_, *batch, classes.data(), written), batch->fastq, shared}, stop);
    }
    return reads.whole();
  }

  ClassifiedReads make_outputs(const ClassifyJob& job, const MateFiles& sample, const BatchOnGpu& batch, size_t memory,
                               const std::stop_token& stop) {
    gpu_.memory.make_current();
    ClassifiedReads reads{
        .path = sample.path, .has_fasta = !batch.fastq, .has_fastq = batch.fastq, .made = spare(job.outputs.size())};
    reads.counts = ClassCounts(job.contest());
    reads.counts.shared = batch.shared;
    reads.counts.on_gpu = true;
    for (size_t output = 0; output < job.outputs.size(); ++output) {
      const OutputTexts::Before &first = batch.texts.before[output], &end = batch.texts.before[output + 1];
      reads.counts.classes[output / 2].reads += end.reads - first.reads;
      reads.counts.classes[output / 2].bases += end.bases - first.bases;
      const std::span<const char> text = batch.texts.text_of(output);
      const Compression how = job.outputs[output].value_or(Compression::kNone);
      std::string& made = reads.made[output];
      if (how == Compression::kNone) {
        download(text, made, 0);
      } else if (how != Compression::kGzip || !deflate(text, memory, made)) {
        compress_on_cores(text, how, made, stop);
      }
    }
    return reads;
  }

  // Fresh memory costs more than the download, so old strings are written over.
  std::vector<std::string> spare(size_t outputs) {
    std::vector<std::string> made;
    const std::lock_guard lock(spares_mutex_);
    if (!spares_.empty()) {
      made = std::move(spares_.back());
      spares_.pop_back();
    }
    made.resize(outputs);
    return made;
  }

  // Replaces all that follows the `kept` bytes of `out`.
  void download(std::span<const char> bytes, std::string& out, size_t kept) {
    if (kept == 0 && bytes.size() > out.capacity()) {
      out = std::string();
      out.reserve(bytes.size() + bytes.size() / 4);
    }
    out.resize(kept + bytes.size());
    gpu_.staging.download(bytes, runtime_, [&](std::span<const char> some, size_t first, int) {
      std::ranges::copy(some, &out[kept + first]);
    });
  }

  // False if there is too little memory.
  bool deflate(std::span<const char> text, size_t memory, std::string& out) {
    constexpr size_t kLeastPart = 1 << 16;
    size_t part = text.size();
    for (; deflate_memory(part) > memory; part = divide_up(part, 2)) {
      if (part < kLeastPart) return false;
    }
    if (text.empty()) out.clear();
    for (size_t at = 0; at < text.size(); at += part) {
      const Bgzf blocks = deflate_bgzf(compressing_, text.subspan(at, std::min(part, text.size() - at)));
      compressing_.wait();
      download({blocks.bytes.data(), blocks.size}, out, at == 0 ? 0 : out.size());
    }
    return true;
  }

  void compress_on_cores(std::span<const char> text, Compression how, std::string& out, const std::stop_token& stop) {
    constexpr size_t kFrameBytes = 1 << 20;
    download(text, out, 0);
    std::vector<std::string> frames(divide_up(out.size(), kFrameBytes));
    runtime_.parallel_for(frames.size(), [&](size_t frame, int) {
      throw_if_stopped(stop);
      frames[frame] = compress(out.substr(frame * kFrameBytes, kFrameBytes), how);
    });
    out.clear();
    for (const std::string& frame : frames) out += frame;
  }

  CudaGpu& gpu_;
  CudaGpu::Lease lease_;  // for the filters
  Runtime& runtime_;
  Filters filters_;  // which the classifier borrows
  Stream sorting_{gpu_.memory};
  Stream compressing_{gpu_.memory};
  DeviceClassifier classifier_;
  std::mutex spares_mutex_;
  std::vector<std::vector<std::string>> spares_;
};

}  // namespace
}  // namespace kindb::cuda

namespace kindb {

std::unique_ptr<GpuSplitter> make_gpu_splitter(Gpu& gpu, Runtime& runtime, const ClassifyJob& job,
                                               const std::stop_token& stop) {
  auto& device = cuda::CudaGpu::of(gpu);
  const std::optional<size_t> bytes = cuda::DeviceClassifier::memory_for(job, runtime.settings());
  if (!bytes || *bytes > device.memory.budget()) return nullptr;
  auto lease = device.lease(*bytes);
  if (lease.bytes < *bytes) return nullptr;
  return std::make_unique<cuda::DeviceSplitter>(device, std::move(lease), runtime, job, stop);
}

}  // namespace kindb
