// A part is a batch of reads, already compressed. A sample's batches are the same wherever it is read.
#include "engine/filter/mpi_job.h"

#include "engine/ranks/spread.h"

namespace kindb {
namespace {

// Of each sample's reads and mates.
using SampleSizes = std::vector<std::pair<uint64_t, uint64_t>>;

std::optional<SampleSizes> measure_samples(std::span<const ReadSample> samples) {
  SampleSizes sizes;
  for (const ReadSample& sample : samples) {
    const auto reads = shareable_size(sample.path), mates = sample.mates.empty() ? 0 : shareable_size(sample.mates);
    if (!reads || !mates) return std::nullopt;
    sizes.emplace_back(*reads, *mates);
  }
  return sizes;
}

Work work_on_reads(Runtime& runtime, SortJob job, SampleSizes sizes) {
  return [&runtime, job = std::move(job), sizes = std::move(sizes)](Range piece, const Outlet& outlet) {
    SortJob own{job.filter, {}, job.options, job.outputs};
    for (uint32_t number = piece.begin; number < piece.end; ++number) {
      const ReadSample& sample = own.samples.emplace_back(job.samples[number]);
      require_shared(sample.path, sizes[number].first);
      if (!sample.mates.empty()) require_shared(sample.mates, sizes[number].second);
    }
    const auto give = [&](const SortedReads& batch) {
      outlet.give(pack(batch.path, batch.has_fasta, batch.has_fastq, batch.counts, batch.made));
    };
    sort_reads(runtime, own, give, outlet.poll());
  };
}

std::unique_ptr<Spread> start_screening(Runtime& runtime, const SortJob& job) {
  Team* team = runtime.settings().team;
  const std::optional<SampleSizes> sizes = team != nullptr ? measure_samples(job.samples) : std::nullopt;
  if (!sizes) return nullptr;
  Brief brief(*team, JobKind::kScreen);
  brief.put(job.filter->options(), job.filter->census(), job.filter->layers().size());
  size_t pages = 0;
  for (const FilterLayer& layer : job.filter->layers()) {
    // Layers may lie in one set of records, which is then as long as the last of them needs.
    for (const FilterLayer& other : job.filter->layers()) {
      if (other.pages() == layer.pages()) pages = other.first_page() + other.summary().pages();
    }
    brief.put(layer.summary(), layer.first_page());
    brief.put_records(layer.pages(), pages);
  }
  brief.put(job.options, job.samples.size());
  for (const auto& output : job.outputs) brief.put(output);
  std::vector<Range> pieces;
  for (uint32_t number = 0; number < job.samples.size(); ++number) {
    brief.put(job.samples[number].path, job.samples[number].mates, (*sizes)[number].first, (*sizes)[number].second);
    pieces.push_back({number, number + 1});
  }
  return Spread::start(runtime.settings(), pieces, std::move(brief), work_on_reads(runtime, job, *sizes));
}

}  // namespace

Work screen_work(Runtime& runtime, Briefing& briefing) {
  const auto options = briefing.next<FilterOptions>();
  const auto census = briefing.next<std::vector<Score>>();
  std::vector<FilterLayer> layers;
  for (auto left = briefing.next<size_t>(); left != 0; --left) {
    const auto summary = briefing.next<LayerSummary>();
    const auto first_page = briefing.next<size_t>();
    layers.emplace_back(summary, briefing.next_records(), first_page);
  }
  SortJob job{.filter = std::make_shared<Filter>(options, std::move(layers), census)};
  briefing.take(job.options);
  SampleSizes sizes(briefing.next<size_t>());
  for (auto& output : job.outputs) briefing.take(output);
  for (auto& [reads, mates] : sizes) {
    ReadSample& sample = job.samples.emplace_back();
    briefing.take(sample.path, sample.mates, reads, mates);
  }
  return work_on_reads(runtime, std::move(job), std::move(sizes));
}

void spread_sort_reads(Runtime& runtime, const SortJob& job, const std::function<void(SortedReads&)>& visit,
                       const Poll& poll) {
  const std::unique_ptr<Spread> spread = start_screening(runtime, job);
  if (!spread) return sort_reads(runtime, job, visit, poll);
  for (SortedReads batch; const auto part = spread->next(poll); visit(batch))
    Unpacker(*part).take(batch.path, batch.has_fasta, batch.has_fastq, batch.counts, batch.made);
}

}  // namespace kindb
