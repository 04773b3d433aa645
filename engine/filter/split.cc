#include "engine/filter/split.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/filter/mpi_job.h"
#include "engine/io/outputs.h"

namespace kindb {

SplitCounts& SplitCounts::operator+=(const SplitCounts& more) {
  for (const int matched : {0, 1}) {
    reads[matched] += more.reads[matched];
    bases[matched] += more.bases[matched];
  }
  on_gpu = on_gpu || more.on_gpu;
  return *this;
}

void classify_reads(Runtime& runtime, const ClassifyJob& job, const std::function<void(ClassifiedReads&)>& visit,
                    const Poll& poll) {
  const auto& outputs = job.outputs;
  const auto fill_outputs = [&](ScreenedReads& batch) {
    if (!batch.paired && (outputs[1] || outputs[3]))
      throw InputError(fmt::format("{}: its reads have no mates, but there is an output for them", batch.sample->path));
    batch.made.resize(outputs.size());
    for (size_t number = 0; job.options.keep_text && number < batch.verdicts.size(); ++number) {
      const ScreenedReads::Read read = batch[number];
      size_t output = batch.verdicts[number].matched ? 2 : 0;
      if (read.mate == 2 && outputs[output + 1]) ++output;
      if (!outputs[output]) continue;
      std::string& text = batch.made[output];
      if (text.empty()) text.reserve(batch.files[0].bytes());
      text += batch.files[read.file].text(read.number);
      if (text.back() != '\n' && text.back() != '\r') text += '\n';
    }
    for (size_t output = 0; output < outputs.size(); ++output) {
      if (!batch.made[output].empty()) batch.made[output] = compress(std::move(batch.made[output]), *outputs[output]);
    }
  };

  Screener screener(runtime, job.filter, job.samples, job.options, fill_outputs);
  while (auto batch = screener.next(poll)) {
    ClassifiedReads classified{
        .path = batch->sample->path, .counts = {.on_gpu = screener.on_gpu()}, .made = std::move(batch->made)};
    for (const Reads& reads : batch->files) {
      if (reads.size() != 0) (reads.is_fastq() ? classified.has_fastq : classified.has_fasta) = true;
    }
    for (size_t number = 0; number < batch->verdicts.size(); ++number) {
      const ScreenedReads::Read read = (*batch)[number];
      const size_t matched = batch->verdicts[number].matched ? 1 : 0;
      ++classified.counts.reads[matched];
      classified.counts.bases[matched] += batch->files[read.file].length(read.number);
    }
    visit(classified);
    batch->made = std::move(classified.made);
    screener.reuse(std::move(batch));
  }
}

SplitCounts split_reads(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<MateFiles> samples,
                        ScreenOptions options, const SplitPaths& paths, const Poll& poll,
                        const std::function<void(const ClassifiedReads&)>& observe) {
  const std::array outputs{paths[0][0], paths[0][1], paths[1][0], paths[1][1]};
  if ((outputs[0].empty() && !outputs[1].empty()) || (outputs[2].empty() && !outputs[3].empty()))
    throw InputError("there is an output for second mates, but none for the first");
  for (const std::string& path : outputs) {
    if (!path.empty() && path != "/dev/null" && std::ranges::count(outputs, path) > 1)
      throw InputError(fmt::format("{} is named for two outputs", path));
  }
  Outputs files(outputs, poll);
  ClassifyJob job{std::move(filter), std::move(samples), options};
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (outputs[output].empty()) continue;
    job.outputs[output] = compression_by_suffix(outputs[output]);
    job.options.keep_text = true;
  }
  SplitCounts counts;
  bool fasta = false, fastq = false;
  const auto write = [&](ClassifiedReads& batch) {
    fasta = fasta || batch.has_fasta;
    fastq = fastq || batch.has_fastq;
    if (job.options.keep_text && fasta && fastq)
      throw InputError(fmt::format("{}: FASTA and FASTQ cannot be written to one file", batch.path));
    counts += batch.counts;
    if (observe) observe(batch);
    for (size_t output = 0; output < outputs.size(); ++output) files.write(output, batch.made[output]);
  };
  classify_reads_on_ranks(runtime, job, write, poll);
  for (size_t output = 0; output < outputs.size(); ++output)
    files.write(output, compress("", job.outputs[output].value_or(Compression::kNone)));
  files.publish();
  return counts;
}

}  // namespace kindb
