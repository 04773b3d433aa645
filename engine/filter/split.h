#pragma once

#include "engine/filter/screener.h"
#include "engine/io/compress.h"

namespace kindb {

// Where reads go, by [matched][is the second mate]. With no path for second mates they follow the first; with none at
// all the reads are dropped.
using SplitPaths = std::array<std::array<std::string, 2>, 2>;

// By [matched].
struct SplitCounts {
  std::array<uint64_t, 2> reads{};
  std::array<uint64_t, 2> bases{};
  bool on_gpu = false;  // some of them

  SplitCounts& operator+=(const SplitCounts& more);
};

struct ClassifyJob {
  std::shared_ptr<const Filter> filter;
  std::vector<MateFiles> samples;
  ScreenOptions options;
  std::array<std::optional<Compression>, 4> outputs;  // in SplitPaths' order; nothing where there is no path
};

// A batch of one sample's reads.
struct ClassifiedReads {
  std::string path;
  bool has_fasta = false;
  bool has_fastq = false;
  SplitCounts counts;
  std::vector<std::string> made;  // what each output gains
};

// The part of split_reads that needs no output file. Visits the batches in order.
void classify_reads(Runtime& runtime, const ClassifyJob& job, const std::function<void(ClassifiedReads&)>& visit,
                    const Poll& poll);

// Copies each record, byte for byte and in order, to its file, compressed as that file's suffix says. The files appear
// only when all are whole. Returns when the job is done. Throws InputError for a bad input or a failed write, and
// otherwise as Screener does. `observe`, if given, sees each batch.
SplitCounts split_reads(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<MateFiles> samples,
                        ScreenOptions options, const SplitPaths& paths, const Poll& poll,
                        const std::function<void(const ClassifiedReads&)>& observe = nullptr);

}  // namespace kindb
