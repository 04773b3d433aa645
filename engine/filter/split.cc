#include "engine/filter/split.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>
#include <utility>

#include "engine/io/compress.h"
#include "engine/io/outputs.h"

namespace kindb {
namespace {

void require_distinct(std::span<const std::string> outputs, std::span<const ReadSample> samples) {
  namespace fs = std::filesystem;
  std::set<fs::path> seen;
  for (const std::string& output : outputs) {
    std::error_code absent;
    if (output.empty() || output == "/dev/null") continue;
    if (!seen.insert(fs::weakly_canonical(fs::absolute(output == "-" ? "/dev/stdout" : output), absent)).second)
      throw InputError(fmt::format("{} is named for two outputs", output));
    for (const ReadSample& sample : samples) {
      const auto is = [&](const std::string& input) {
        return fs::equivalent(output, input == "-" ? "/dev/stdin" : input, absent);
      };
      if (is(sample.path) || is(sample.mates))
        throw InputError(fmt::format("{} is an input, and will not be overwritten", output));
    }
  }
}

}  // namespace

SplitCounts split_reads(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<ReadSample> samples,
                        ScreenOptions options, const SplitPaths& paths, const Poll& poll) {
  const std::array outputs{paths[0][0], paths[0][1], paths[1][0], paths[1][1]};
  if ((outputs[0].empty() && !outputs[1].empty()) || (outputs[2].empty() && !outputs[3].empty()))
    throw InputError("there is an output for second mates, but none for the first");
  require_distinct(outputs, samples);
  Outputs files(outputs, poll);
  std::array<Compression, 4> compressions{};
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (outputs[output].empty()) continue;
    compressions[output] = compression_by_suffix(outputs[output]);
    options.keep_text = true;
  }
  const auto sort_out = [&](ScreenedReads& batch) {
    if (!batch.paired && !(outputs[1].empty() && outputs[3].empty()))
      throw InputError(fmt::format("{}: its reads have no mates, but there is an output for them", batch.sample->path));
    batch.made.resize(outputs.size());
    for (size_t number = 0; options.keep_text && number < batch.verdicts.size(); ++number) {
      const ScreenedReads::Read read = batch[number];
      size_t output = batch.verdicts[number].matched ? 2 : 0;
      if (read.mate == 2 && !outputs[output + 1].empty()) ++output;
      if (outputs[output].empty()) continue;
      std::string& text = batch.made[output];
      if (text.empty()) text.reserve(batch.files[0].bytes());
      text += batch.files[read.file].text(read.number);
      if (text.back() != '\n' && text.back() != '\r') text += '\n';
    }
    for (size_t output = 0; output < outputs.size(); ++output) {
      if (!batch.made[output].empty())
        batch.made[output] = compress(std::move(batch.made[output]), compressions[output]);
    }
  };

  SplitCounts counts;
  std::optional<bool> fastq;
  Screener screener(runtime, std::move(filter), std::move(samples), options, sort_out);
  while (const auto batch = screener.next(poll)) {
    for (const Reads& reads : batch->files) {
      if (options.keep_text && reads.size() != 0 && std::exchange(fastq, reads.is_fastq()) == !reads.is_fastq())
        throw InputError(fmt::format("{}: FASTA and FASTQ cannot be written to one file", batch->sample->path));
    }
    for (size_t number = 0; number < batch->verdicts.size(); ++number) {
      const ScreenedReads::Read read = (*batch)[number];
      const size_t matched = batch->verdicts[number].matched ? 1 : 0;
      ++counts.reads[matched];
      counts.bases[matched] += batch->files[read.file].length(read.number);
    }
    for (size_t output = 0; output < outputs.size(); ++output) files.write(output, std::move(batch->made[output]));
  }
  for (size_t output = 0; output < outputs.size(); ++output) files.write(output, compress("", compressions[output]));
  files.publish();
  return counts;
}

}  // namespace kindb
