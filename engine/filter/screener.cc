// A task reads a batch and then screens it while it is in that core's cache. Tasks take turns at each of the two files.
// The pool starts them in order, so the one that a task waits for is always running. A large file of unpaired reads is
// instead parsed in slices, side by side.
#include "engine/filter/screener.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "engine/io/compress.h"
#include "engine/io/file_names.h"
#include "engine/io/read_ahead.h"
#include "engine/io/read_names.h"
#include "engine/runtime/costs.h"

namespace kindb {
namespace {

constexpr size_t kBatchLetters = 256 << 10, kBatchReads = 8192, kSliceBytes = 1 << 20;

Marker::Job estimate_screening(std::span<const MateFiles> samples, int threads) {
  Marker::Job job;
  for (const MateFiles& sample : samples) {
    std::error_code pipe;
    const uintmax_t bytes = std::filesystem::file_size(sample.path, pipe);
    if (pipe) continue;
    const bool compressed = compression_by_suffix(sample.path) != Compression::kNone, paired = !sample.mates.empty();
    const double letters = static_cast<double>(bytes) * (compressed ? costs::kCompressionRatio : 1) *
                           (is_reads_file(sample.path) ? costs::kLettersInFastqByte : 1);
    job.letters += paired ? 2 * letters : letters;
    job.reading_seconds +=
        letters / (compressed ? costs::kCompressedLettersParsed : costs::kPlainLettersParsed * (paired ? 1 : threads));
  }
  return job;
}

void read_mates(ReadsFile& file, ScreenedReads& batch) {
  const size_t wanted = batch.files[0].size();
  file.read(batch.files[1], [&](const Reads& some) { return some.size() == std::max<size_t>(wanted, 1); });
  if (wanted == 0 && batch.files[1].size() != 0)
    throw InputError(
        fmt::format("{} has more reads than {}, so they are not mates", batch.sample->mates, batch.sample->path));
}

}  // namespace

Screener::Screener(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<MateFiles> samples,
                   const ScreenOptions& options, Finish finish)
    : runtime_(runtime),
      filter_(std::move(filter)),
      samples_(std::move(samples)),
      options_(options),
      finish_(std::move(finish)),
      marker_(runtime, *filter_, estimate_screening(samples_, runtime.settings().threads)),
      ended_(samples_.empty()) {}

Screener::~Screener() {
  stop_.request_stop();
  for (const auto& batch : coming_) {
    if (batch.valid()) batch.wait();
  }
}

std::unique_ptr<ScreenedReads> Screener::next(const Poll& poll) {
  for (;;) {
    marker_.check_gpu(poll);
    if (sliced_ && next_slice_ == slices_->size() && coming_.empty()) end_slices(/*whole=*/true);
    // Slices wait for nothing, so spare ones keep the threads busy while the first is late.
    while (std::ssize(coming_) < runtime_.settings().threads * (sliced_ ? 2 : 1) + 2 && start_batch()) {
    }
    if (coming_.empty()) return nullptr;
    if (poll) poll();
    std::unique_ptr<ScreenedReads> batch = await(coming_.front(), poll);
    coming_.pop_front();
    if (!batch) end_slices(/*whole=*/false);
    if (!batch || batch->verdicts.empty()) {
      reuse(std::move(batch));
      continue;
    }
    if (batch->of_slice) {
      reads_given_ += batch->verdicts.size();
    } else {
      bytes_held_ -= batch->files[0].bytes();
    }
    return batch;
  }
}

void Screener::reuse(std::unique_ptr<ScreenedReads> batch) {
  const Settings& settings = runtime_.settings();
  const size_t largest = std::max(4 * kSliceBytes, settings.memory / 4 / (settings.threads + 2));
  if (!batch || batch->files[0].bytes() + batch->files[1].bytes() > largest) return;
  batch->paired = batch->of_slice = false;
  for (Reads& reads : batch->files) reads.clear();
  for (std::string& text : batch->made) text.clear();
  batch->verdicts.clear();
  const std::lock_guard lock(spares_mutex_);
  spares_.push_back(std::move(batch));
}

std::unique_ptr<ScreenedReads> Screener::empty_batch() {
  const std::lock_guard lock(spares_mutex_);
  if (spares_.empty()) return std::make_unique<ScreenedReads>();
  std::unique_ptr<ScreenedReads> batch = std::move(spares_.back());
  spares_.pop_back();
  return batch;
}

bool Screener::start_batch() {
  if (sliced_) {
    if (next_slice_ == slices_->size()) return false;
    coming_.push_back(runtime_.submit([this, slice = next_slice_++] { return make_batch(slice); }));
    return true;
  }
  if (ended_) return false;
  coming_.push_back(runtime_.submit([this, turns = std::array{turns_[0].next(), turns_[1].next()}]() mutable {
    return make_batch(std::move(turns));
  }));
  return true;
}

// Only reading in order can judge a slice that failed, so the file goes on from where the good ones ended.
void Screener::end_slices(bool whole) {
  for (; !coming_.empty(); coming_.pop_front()) coming_.front().wait();
  if (whole) end_sample();
  slices_.reset();
  next_slice_ = 0;
  sliced_ = false;
}

void Screener::end_sample() {
  files_ = {};
  reads_given_ = 0;
  ended_ = ++next_sample_ == samples_.size();
}

std::unique_ptr<ScreenedReads> Screener::make_batch(size_t slice) {
  auto batch = empty_batch();
  batch->sample = &samples_[next_sample_];
  batch->of_slice = true;
  try {
    thread_local std::string buffer;
    // Longer records are read in order, which holds fewer at once and refuses those that `memory` cannot hold.
    const Settings& settings = runtime_.settings();
    const size_t longest = ReadsFile::longest_record(settings.memory, options_.keep_text);
    const size_t most_bytes = std::min(longest, 2 * kSliceBytes + longest / 2 / settings.threads);
    const std::string_view text = slices_->read(slice, buffer, most_bytes);
    if (text.size() > most_bytes) return nullptr;
    ReadsFile::parse(batch->files[0], text, filter_->options().params.alphabet, options_.keep_text);
  } catch (const InputError&) {
    return nullptr;
  }
  judge(*batch);
  return batch;
}

std::unique_ptr<ScreenedReads> Screener::make_batch(std::array<Turns::Turn, 2> turns) {
  std::unique_ptr<ScreenedReads> batch;
  std::shared_ptr<ReadsFile> mates;
  for (const int file : {0, 1}) {
    turns[file].begin();
    throw_if_stopped(stop_.get_token());
    // Only now is a batch taken, so that it can be one that has just been given back.
    if (file == 0) mates = read_first_file(*(batch = empty_batch()));
    if (file == 1 && mates) read_mates(*mates, *batch);
    turns[file].end();
  }
  judge(*batch);
  return batch;
}

// One program may be writing two pipes in step, so each must flow while the other is read. With cores to spare, a
// compressed file too gets a thread, since inflating is all that limits it.
void Screener::open_sample(const MateFiles& sample) {
  constexpr size_t kPipeLead = 64 << 20, kInflatedLead = 4 << 20;
  const std::stop_token stop = stop_.get_token();
  const auto open = [&](const std::string& path) {
    const bool in_step = !sample.mates.empty() && (path == "-" || !std::filesystem::is_regular_file(path));
    const bool apart = runtime_.settings().threads >= 6 && compression_by_suffix(path) != Compression::kNone;
    return std::make_shared<ReadsFile>(
        in_step || apart ? read_ahead(path, runtime_.read_options(stop), in_step ? kPipeLead : kInflatedLead,
                                      [stop] { throw_if_stopped(stop); })
                         : open_bytes(path, runtime_.read_options(stop)),
        path, filter_->options().params.alphabet, options_.keep_text, runtime_.settings().memory);
  };
  files_ = {open(sample.path), sample.mates.empty() ? nullptr : open(sample.mates)};
  interleaved_ = sample.mates.empty() ? options_.interleaved : false;
}

// A sample's last batch is an empty one.
std::shared_ptr<ReadsFile> Screener::read_first_file(ScreenedReads& batch) {
  if (ended_ || sliced_ || bytes_held_ > runtime_.settings().memory / 8) return nullptr;
  const MateFiles& sample = *(batch.sample = &samples_[next_sample_]);
  const bool first = !files_[0];
  const std::optional<FileVersion> opened = first ? version_of(sample.path) : std::nullopt;
  if (first) open_sample(sample);
  files_[0]->skip(std::exchange(reads_given_, 0));
  Reads& reads = batch.files[0];
  files_[0]->read(reads, [](const Reads& some) {
    return some.size() % 2 == 0 && (some.all_letters().size() >= kBatchLetters || some.size() == kBatchReads);
  });
  if (reads.size() == 0) {
    std::shared_ptr<ReadsFile> mates = files_[1];
    end_sample();
    return mates;
  }
  if (!interleaved_) interleaved_ = look_interleaved(reads);
  batch.paired = *interleaved_ || !sample.mates.empty();
  bytes_held_ += reads.bytes();
  if (first && !batch.paired) {
    slices_.emplace(sample.path, runtime_.read_options(stop_.get_token()), kSliceBytes, files_[0]->offset());
    // Slices open the file anew, so it must still be the one that gave the first batch.
    sliced_ = slices_->size() != 0 && version_of(sample.path) == opened;
  }
  return files_[1];
}

void Screener::judge(ScreenedReads& batch) const {
  if (batch.files[0].size() == 0) return;
  const MateFiles& sample = *batch.sample;
  const size_t count = batch.files[0].size() * (sample.mates.empty() ? 1 : 2);
  for (size_t first = 0; batch.paired && first < count; first += 2) {
    const ScreenedReads::Read mate = batch[first + 1];
    const std::string_view name = batch.files[0].name(batch[first].number);
    const Reads& mates = batch.files[mate.file];
    if (mate.number < mates.size() && are_mates(name, mates.name(mate.number))) continue;
    const std::string found = mate.number < mates.size() ? std::string(mates.name(mate.number)) : "the end of the file";
    throw InputError(
        sample.mates.empty()
            ? fmt::format(
                  "{}: after read {} comes {}, not its mate; if the file is not interleaved, set interleaved = 0 "
                  "(--interleaved 0)",
                  sample.path, name, found)
            : fmt::format("{} has read {} where {} has {}, so they are not mates in the same order; to screen a "
                          "directory's files apart, set interleaved = 0",
                          sample.path, name, sample.mates, found));
  }

  for (const int file : {0, 1}) marker_.mark(batch.files[file].all_letters(), batch.marks[file], stop_.get_token());
  batch.verdicts.resize(count);
  for (size_t number = 0; number < count; ++number) {
    const ScreenedReads::Read read = batch[number];
    const Reads& reads = batch.files[read.file];
    const size_t offset = reads.offset(read.number), length = reads.length(read.number);
    const auto own_marks = std::span(batch.marks[read.file]).subspan(offset, length);
    auto& [counts, matched] = batch.verdicts[number];
    counts = simd::count_marks(own_marks);
    if (read.mate == 2 && batch.verdicts[number - 1].matched) {
      matched = true;
    } else if (options_.min_hits || options_.min_fraction) {
      matched = counts.hits >= options_.min_hits.value_or(1) &&
                static_cast<double>(counts.hits) / static_cast<double>(std::max<uint64_t>(counts.kmers, 1)) >=
                    options_.min_fraction.value_or(0);
    } else {
      matched = filter_->matches(reads.all_letters().substr(offset, length), own_marks, counts);
    }
    if (read.mate == 2) batch.verdicts[number - 1].matched = matched;
  }
  if (finish_) finish_(batch);
}

}  // namespace kindb
