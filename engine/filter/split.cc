#include "engine/filter/split.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/filter/classifier.h"
#include "engine/filter/mpi_job.h"
#include "engine/io/outputs.h"

namespace kindb {
namespace {

struct BatchWithOutputs : ClassifiedBatch {
  ClassifiedReads result;
};

void count_classes(BatchWithOutputs& batch, Contest contest) {
  ClassCounts& counts = batch.result.counts = ClassCounts(contest);
  const auto count = [&](size_t fragment, Tally& tally) {
    for (size_t mate = 0; mate < batch.mates(); ++mate) {
      ++tally.reads;
      tally.bases += batch.letters(fragment, mate).size();
    }
  };
  for (size_t fragment = 0; fragment < batch.fragments(); ++fragment)
    count(fragment, counts.classes[batch.classes[fragment]]);
  for (const Claim& claim : batch.claims) {
    if (batch.classes[claim.fragment] > contest.references) count(claim.fragment, counts.shared[claim.reference]);
  }
}

void fill_outputs(BatchWithOutputs& batch, const ClassifyJob& job) {
  const auto& outputs = job.outputs;
  std::vector<std::string>& made = batch.result.made;
  made.resize(outputs.size());
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (output % 2 == 1 && outputs[output] && !batch.paired)
      throw InputError(fmt::format("{}: its reads have no mates, but there is an output for them", batch.sample->path));
    made[output].clear();
  }
  for (size_t number = 0; job.options.keep_text && number < batch.size(); ++number) {
    const ReadBatch::Read read = batch[number];
    const uint32_t own_class = batch.classes[batch.paired ? number / 2 : number];
    size_t output = size_t{2} * own_class;
    if (read.mate == 2 && outputs[output + 1]) ++output;
    if (!outputs[output]) continue;
    std::string& text = made[output];
    if (text.empty())
      text.reserve(batch.files[0].bytes() * batch.result.counts.classes[own_class].reads / batch.size());
    text += batch.files[read.file].text(read.number);
    if (text.back() != '\n' && text.back() != '\r') text += '\n';
  }
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (!made[output].empty()) made[output] = compress(std::move(made[output]), *outputs[output]);
  }
}

}  // namespace

ClassCounts& ClassCounts::operator+=(const ClassCounts& more) {
  for (const auto tallies : {&ClassCounts::classes, &ClassCounts::shared}) {
    for (size_t number = 0; Tally & tally : this->*tallies) {
      tally.reads += (more.*tallies)[number].reads;
      tally.bases += (more.*tallies)[number++].bases;
    }
  }
  on_gpu = on_gpu || more.on_gpu;
  return *this;
}

void classify_reads_on_cores(Runtime& runtime, const ClassifyJob& job,
                             const std::function<void(ClassifiedReads&)>& visit, const Poll& poll) {
  const std::shared_ptr<const Classifier> classifier =
      job.classifier ? job.classifier
                     : std::make_shared<Classifier>(runtime, job.filters, job.hosts, job.samples, job.options, poll);
  ReadPlan plan = classifier->plan();
  plan.keep_text = job.options.keep_text;
  plan.skipped_reads = job.options.skipped_reads;
  const auto classify = [&](BatchWithOutputs& batch, const std::stop_token& stop) {
    classifier->classify(batch, stop);
    count_classes(batch, job.contest());
    fill_outputs(batch, job);
  };
  ReadPipeline<BatchWithOutputs> batches(runtime, job.samples, plan, classify);
  while (auto batch = batches.next(poll)) {
    ClassifiedReads& result = batch->result;
    result.path = batch->sample->path;
    result.has_fasta = result.has_fastq = false;
    for (const Reads& reads : batch->files) {
      if (reads.size() != 0) (reads.is_fastq() ? result.has_fastq : result.has_fasta) = true;
    }
    visit(result);
    batches.reuse(std::move(batch));
  }
}

ClassCounts write_classes(Runtime& runtime, ClassifyJob job, std::span<const std::string> paths, const Poll& poll,
                          const std::function<void(const ClassifiedReads&)>& observe) {
  job.outputs.assign(size_t{2} * job.contest().classes(), std::nullopt);
  for (size_t output = 0; output < paths.size(); ++output) {
    const std::string& path = paths[output];
    if (path.empty()) continue;
    if (output % 2 == 1 && paths[output - 1].empty())
      throw InputError("there is an output for second mates, but none for the first");
    if (path != "/dev/null" && std::ranges::count(paths, path) > 1)
      throw InputError(fmt::format("{} is named for two outputs", path));
    job.outputs.at(output) = compression_by_suffix(path);
    job.options.keep_text = true;
  }
  Outputs files(paths, poll);
  ClassCounts counts(job.contest());
  bool fasta = false, fastq = false;
  const auto write = [&](ClassifiedReads& batch) {
    fasta = fasta || batch.has_fasta;
    fastq = fastq || batch.has_fastq;
    if (job.options.keep_text && fasta && fastq)
      throw InputError(fmt::format("{}: FASTA and FASTQ cannot be written to one file", batch.path));
    counts += batch.counts;
    if (observe) observe(batch);
    files.write(batch.made, runtime);
  };
  classify_reads_on_ranks(runtime, job, write, poll);
  for (size_t output = 0; output < paths.size(); ++output)
    files.write(output, compress("", job.outputs[output].value_or(Compression::kNone)));
  files.publish();
  return counts;
}

SplitCounts split_reads(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<MateFiles> samples,
                        ScreenOptions options, const SplitPaths& paths, const Poll& poll) {
  const ClassCounts counts = write_classes(runtime, {{std::move(filter)}, 1, std::move(samples), options},
                                           {{paths[0][0], paths[0][1], paths[1][0], paths[1][1]}}, poll);
  const Tally unmatched = counts.classes[0], matched = counts.classes[1];
  return {{unmatched.reads, matched.reads}, {unmatched.bases, matched.bases}, counts.on_gpu};
}

}  // namespace kindb
