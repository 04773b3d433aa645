#include "engine/profile/counting.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "engine/io/read_costs.h"
#include "engine/io/read_pipeline.h"
#include "engine/runtime/costs.h"
#include "engine/simd/small_hashes.h"

namespace kindb::profile {
namespace {

struct SightedBatch : ReadBatch {
  SampleTotals totals;
  std::vector<uint64_t> hashes;
  std::vector<uint8_t> tags;
};

uint8_t tag_of_read(const ReadBatch& batch, int file, size_t read) {
  const auto fingerprint = [&](int in_file, size_t number) {
    const Reads& reads = batch.files[in_file];
    return fingerprint_of_read(reads.all_letters().data() + reads.offset(number), reads.length(number));
  };
  if (!batch.paired) return tag_of_fragment(fingerprint(file, read), fingerprint(file, read));
  if (batch.sample->mates.empty()) return tag_of_fragment(fingerprint(0, read & ~size_t{1}), fingerprint(0, read | 1));
  return tag_of_fragment(fingerprint(0, read), fingerprint(1, read));
}

void sight_kmers(SightedBatch& batch, int file, const SelectionView& selection, SampleCounter& counter,
                 const std::stop_token& stop) {
  constexpr size_t kAddedAtOnce = 4096;
  const Reads& reads = batch.files[file];
  const std::string_view letters = reads.all_letters();
  const size_t k = selection.params.k;
  std::array<uint16_t, simd::kMaxWindows + simd::kHashSlack> starts;
  batch.hashes.resize(kAddedAtOnce + starts.size());
  batch.tags.resize(batch.hashes.size());
  size_t kept = 0;
  size_t read = 0;
  for (size_t first = 0; first + k <= letters.size(); first += simd::kMaxWindows) {
    throw_if_stopped(stop);
    const uint64_t* found = &batch.hashes[kept];
    const size_t count = simd::find_small_hashes(letters.substr(first, simd::kMaxWindows + k - 1), selection.params,
                                                 selection.ceiling, &batch.hashes[kept], starts.data());
    for (size_t at = 0; at < count; ++at) {
      if (!selection.selects(found[at])) continue;
      // The next read is as likely as this one, and a branch could not be predicted.
      const size_t start = first + starts[at];
      read += reads.offset(read + 1) <= start ? 1 : 0;
      while (reads.offset(read + 1) <= start) ++read;
      batch.tags[kept] = tag_of_read(batch, file, read);
      batch.hashes[kept++] = found[at];
    }
    if (kept >= kAddedAtOnce) counter.add({batch.hashes.data(), std::exchange(kept, 0)}, batch.tags.data());
  }
  counter.add({batch.hashes.data(), kept}, batch.tags.data());
}

SampleTotals totals_of(const Reads& reads) {
  SampleTotals totals{reads.size(), reads.all_letters().size() - reads.size(), 0, reads.is_fastq()};
  for (size_t read = 0; read < reads.size(); ++read) totals.longest = std::max(totals.longest, reads.length(read));
  return totals;
}

SampleTotals count_on_cores(Runtime& runtime, std::vector<MateFiles> files, const Selection& selection,
                            SampleCounter& counter, FirstLongReads& first, const Poll& poll) {
  const auto work = [&](SightedBatch& batch, const std::stop_token& stop) {
    batch.totals = {};
    for (const int file : {0, 1}) {
      if (batch.files[file].size() == 0) continue;
      sight_kmers(batch, file, selection.view(), counter, stop);
      batch.totals += totals_of(batch.files[file]);
    }
  };
  SampleTotals totals;
  ReadPipeline<SightedBatch> batches(runtime, std::move(files), {}, work);
  while (auto batch = batches.next(poll)) {
    totals += batch->totals;
    first.add(batch->files[0], selection.params);
    batches.reuse(std::move(batch));
  }
  return totals;
}

Gpu* gpu_for(Runtime& runtime, std::span<const MateFiles> files, size_t samples_left) {
  if (runtime.settings().device == DeviceChoice::kCpu) return nullptr;
  ReadCosts reading;
  for (const MateFiles& mates : files) reading += read_costs(mates, runtime.settings());
  const auto times = static_cast<double>(samples_left);
  Gpu* gpu = runtime.choose_gpu(
      reading.suits_gpu ? times * reading.cpu_seconds(costs::kLettersSketched, runtime.settings()) : 0,
      times * (reading.gpu_seconds + costs::kGpuJobSeconds));
  return reading.suits_gpu ? gpu : nullptr;
}

std::optional<SampleTotals> count_all_on_gpu(Gpu& gpu, Runtime& runtime, std::span<const MateFiles> files,
                                             const Selection& selection, SampleCounter& counter,
                                             const std::stop_token& stop) {
  SampleTotals totals;
  for (const MateFiles& mates : files) {
    const std::optional<SampleTotals> more = count_on_gpu(gpu, runtime, mates, selection, counter, stop);
    if (!more) return std::nullopt;
    totals += *more;
  }
  return totals;
}

}  // namespace

SampleKmers count_sample(Runtime& runtime, const Sample& sample, const Selection& selection, SpillMemory& memory,
                         size_t samples_left, const Poll& poll) {
  const std::vector<MateFiles> files = sample.by_mates();
  std::optional<SampleCounter> counter;
  std::optional<SampleTotals> totals;
  const auto on_gpu = [&] {
    Gpu* gpu = gpu_for(runtime, files, samples_left);
    if (gpu == nullptr) return;
    totals = run_polled(runtime, poll, [&](const std::stop_token& stop) {
      return count_all_on_gpu(*gpu, runtime, files, selection, counter.emplace(selection.params, memory), stop);
    });
  };
  if (!runtime.try_on_gpu(on_gpu)) totals.reset();
  FirstLongReads first;
  if (!totals) {
    totals = count_on_cores(runtime, files, selection, counter.emplace(selection.params, memory), first, poll);
  } else if (totals->longest > kLongestShortRead) {
    ReadPipeline<> again(runtime, files, {}, [](ReadBatch&, const std::stop_token&) {});
    for (auto batch = again.next(poll); batch && first.add(batch->files[0], selection.params);)
      batch = again.next(poll);
  }
  SampleKmers kmers =
      run_polled(runtime, poll, [&](const std::stop_token& stop) { return std::move(*counter).finish(runtime, stop); });
  kmers.totals = *totals;
  kmers.first_long_reads = std::move(first);
  return kmers;
}

}  // namespace kindb::profile
