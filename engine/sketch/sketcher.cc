#include "engine/sketch/sketcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "engine/io/parallel_gzip.h"
#include "engine/io/read_costs.h"
#include "engine/io/slices.h"
#include "engine/simd/bases.h"
#include "engine/sketch/accumulator.h"

namespace kindb {
namespace {

constexpr size_t kPieceLetters = 128 << 10;

// Cuts records into pieces for hashing. An N parts two records, and each piece begins with the last k - 1 letters of
// the one before, so no k-mer is made up or lost.
class Pieces {
 public:
  using Buffer = std::array<char, kPieceLetters + SequenceReader::kSlack>;

  // With `one_record`, the reader is within a record, and the pieces end with it.
  Pieces(SequenceReader& reader, int k, bool one_record = false)
      : reader_(reader), overlap_(k - 1), one_record_(one_record), in_record_(one_record) {
    stats.contigs = one_record ? 1 : 0;
  }

  // Empty after the last.
  std::string_view next(Buffer& buffer) {
    const size_t repeated = tail.copy(buffer.data(), tail.size());
    size_t filled = repeated;
    while (filled < kPieceLetters) {
      if (!in_record_ && take_ordinary_reads(buffer, filled)) continue;
      if (!in_record_ && !begin_record()) break;
      if (std::exchange(needs_break_, false)) buffer[filled++] = 'N';
      const size_t count = reader_.read(std::span(buffer).subspan(filled, kPieceLetters - filled));
      stats.bases += count;
      filled += count;
      in_record_ = filled == kPieceLetters;
    }
    if (filled == repeated) return {};
    const std::string_view letters(buffer.data(), filled);
    const simd::Composition composition = simd::count_bases(letters.substr(repeated));
    stats.acgt += composition.acgt;
    stats.gc += composition.gc;
    if (head.empty()) head = letters.substr(0, overlap_);
    tail = letters.substr(filled - std::min(filled, overlap_));
    return letters;
  }

  void add_rest_to(Accumulator& accumulator, Buffer& buffer, const Poll& poll = {}) {
    for (std::string_view letters; !(letters = next(buffer)).empty();) {
      accumulator.add(letters);
      if (poll && letters.size() == kPieceLetters) poll();
    }
  }

  SequenceStats stats;
  std::string head;  // the first k - 1 letters
  std::string tail;  // and the last so far

 private:
  bool take_ordinary_reads(Buffer& buffer, size_t& filled) {
    std::array<simd::FastqRecord, 256> room;
    if (one_record_) return false;
    const auto records =
        reader_.look_at_ordinary(room, std::span(buffer).subspan(filled + 1, kPieceLetters - filled - 1)).records;
    if (records.empty()) return false;
    reader_.pass_ordinary(records);
    buffer[filled] = 'N';
    filled += records.back().letters_end;
    stats.bases += records.back().letters_end - records.size();
    stats.contigs += records.size();
    return true;
  }

  bool begin_record() {
    if (one_record_ || !reader_.next_record()) return false;
    needs_break_ = stats.contigs++ != 0;
    return true;
  }

  SequenceReader& reader_;
  size_t overlap_;
  bool one_record_;
  bool in_record_;
  bool needs_break_ = false;
};

std::unique_ptr<Pieces::Buffer> make_buffer() { return std::make_unique_for_overwrite<Pieces::Buffer>(); }

// Pieces that wait to be hashed by the pool, or by their reader if too many do. No thread waits for its turn, since the
// others may be needed to inflate.
class WaitingPieces {
 public:
  explicit WaitingPieces(Accumulator& accumulator) : accumulator_(accumulator) {}

  std::unique_ptr<Pieces::Buffer> empty_buffer() {
    const std::lock_guard lock(mutex_);
    if (spares_.empty()) return make_buffer();
    std::unique_ptr<Pieces::Buffer> buffer = std::move(spares_.back());
    spares_.pop_back();
    return buffer;
  }

  void push(std::unique_ptr<Pieces::Buffer> buffer, std::string_view letters) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace_back(std::move(buffer), letters);
  }

  // Hashes the first piece, if more than `left` are waiting.
  bool hash_one(size_t left = 0) noexcept {
    std::unique_lock lock(mutex_);
    if (waiting_.size() <= left) return false;
    auto [buffer, letters] = std::move(waiting_.front());
    waiting_.pop_front();
    ++hashing_;
    lock.unlock();
    try {
      accumulator_.add(letters);
      lock.lock();
      spares_.push_back(std::move(buffer));
    } catch (...) {
      if (!lock) lock.lock();
      error_ = std::current_exception();
    }
    if (--hashing_ == 0) idle_.notify_all();
    return true;
  }

  // Afterwards no thread uses the accumulator. Returns what hashing threw, if anything.
  std::exception_ptr finish() {
    while (hash_one()) {
    }
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return hashing_ == 0; });
    spares_.clear();
    return error_;
  }

 private:
  Accumulator& accumulator_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::pair<std::unique_ptr<Pieces::Buffer>, std::string_view>> waiting_;
  std::vector<std::unique_ptr<Pieces::Buffer>> spares_;
  int hashing_ = 0;
  std::exception_ptr error_;
};

// `threads` are those that the file can count on. It ends early once `unwanted` is set.
SequenceStats add_in_order(Runtime& runtime, SequenceReader& reader, Accumulator& accumulator, int k, int threads,
                           const std::atomic<bool>& unwanted) {
  const size_t most_waiting = runtime.settings().threads == 1 ? 0 : std::clamp(2 * threads, 1, 16);
  Pieces pieces(reader, k);
  const auto waiting = std::make_shared<WaitingPieces>(accumulator);
  try {
    for (bool more = true; more && !unwanted;) {
      std::unique_ptr<Pieces::Buffer> buffer = waiting->empty_buffer();
      const std::string_view letters = pieces.next(*buffer);
      more = letters.size() == kPieceLetters;
      waiting->push(std::move(buffer), letters);
      if (more && !waiting->hash_one(most_waiting))
        runtime.post([waiting] {
          while (waiting->hash_one()) {
          }
        });
    }
  } catch (...) {
    waiting->finish();
    throw;
  }
  if (const std::exception_ptr error = waiting->finish()) std::rethrow_exception(error);
  return pieces.stats;
}

// Throws InputError for whatever only reading in order can judge or explain.
SequenceStats add_slices(Runtime& runtime, const Slices& slices, Accumulator& accumulator, int k) {
  std::vector<std::pair<std::string, std::string>> ends(slices.size());
  std::vector<SequenceStats> stats(runtime.settings().threads);
  std::vector<std::string> texts(stats.size());
  runtime.parallel_for(slices.size(), [&](size_t slice, int worker) {
    // A FASTA slice begins within a record, which is given a title here and not counted.
    const bool continues = slice != 0 && !slices.is_fastq();
    auto text = std::make_unique<PrefixedStream>(slices.read(slice, texts[worker]));
    SequenceReader reader(std::make_unique<PrefixedStream>(continues ? ">\n" : "", std::move(text)), "");
    Pieces pieces(reader, k);
    pieces.add_rest_to(accumulator, *make_buffer());
    if (reader.saw_protein_letters() && !slices.is_fastq()) throw InputError("a whole record must be judged");
    pieces.stats.contigs -= continues ? 1 : 0;
    stats[worker] += pieces.stats;
    if (!slices.is_fastq()) ends[slice] = {std::move(pieces.head), std::move(pieces.tail)};
  });
  std::string before;
  for (const auto& [head, tail] : ends) {
    accumulator.add(before + head);
    before += tail;
    before.erase(0, before.size() - std::min<size_t>(before.size(), k - 1));
  }
  for (size_t worker = 1; worker < stats.size(); ++worker) stats[0] += stats[worker];
  return stats[0];
}

bool are_regular(std::span<const std::string> paths) {
  return std::ranges::all_of(paths, [](const std::string& path) { return version_of(path).has_value(); });
}

double letters_in_files(std::span<const std::string> paths, const Settings& settings) {
  double letters = 0;
  for (const std::string& path : paths) letters += read_costs(path, settings).letters;
  return letters;
}

// What the files of one genome or sample gave.
struct FilesRead {
  // Only regular files may be counted `sparingly`, since they may have to be read again.
  FilesRead(std::span<const std::string> paths, bool fastq, const Recipe& recipe, const Settings& settings,
            bool sparingly)
      : accumulator(fastq && sparingly ? Accumulator::sparing(recipe, letters_in_files(paths, settings))
                                       : Accumulator(recipe, fastq)),
        are_reads(fastq) {}

  Accumulator accumulator;
  bool are_reads;
  SequenceStats stats;
};

std::optional<FilesRead> read_by_slices(Runtime& runtime, std::span<const std::string> paths, const Recipe& recipe,
                                        const ReadOptions& options, bool sparingly) {
  const Settings& settings = runtime.settings();
  if (settings.threads == 1) return std::nullopt;
  try {
    std::vector<Slices> files;
    for (const std::string& path : paths) {
      files.emplace_back(path, options, std::clamp<size_t>(settings.memory / 8 / settings.threads, 64 << 10, 8 << 20));
      if (files.back().size() < 2 || files.back().is_fastq() != files[0].is_fastq()) return std::nullopt;
    }
    FilesRead all(paths, files[0].is_fastq(), recipe, settings, sparingly);
    for (const Slices& slices : files) all.stats += add_slices(runtime, slices, all.accumulator, recipe.params.k);
    return all;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

FilesRead read_in_order(Runtime& runtime, std::span<const std::string> paths, std::unique_ptr<ByteStream> opened,
                        const Recipe& recipe, const ReadOptions& options, size_t genomes, bool sparingly) {
  const auto threads = static_cast<int>(runtime.settings().threads / genomes);
  // Regular files, such as mates, are read side by side if there are threads to spare.
  const bool regular = are_regular(paths);
  const size_t at_once = regular ? std::clamp<size_t>(threads / 2, 1, paths.size()) : 1;
  const int threads_for_file = threads / static_cast<int>(at_once);
  if (regular && inflates_in_parallel(paths[0], runtime.settings(), threads_for_file)) opened = nullptr;
  const auto open = [&](const std::string& path) { return open_on_threads(path, options, runtime, threads_for_file); };
  SequenceReader first(opened ? std::move(opened) : open(paths[0]), paths[0]);
  FilesRead all(paths, first.is_fastq(), recipe, runtime.settings(), sparingly && regular);

  // The fault that is reported is that of the first file with any.
  std::vector<SequenceStats> stats(paths.size());
  std::vector<std::exception_ptr> errors(paths.size());
  std::vector<std::atomic<bool>> after_fault(paths.size());
  std::atomic<size_t> next = 0;
  runtime.parallel_for(at_once, [&](size_t, int) {
    for (size_t file = next++; file < paths.size() && !after_fault[file]; file = next++) {
      try {
        std::optional<SequenceReader> later;
        SequenceReader& reader = file == 0 ? first : later.emplace(open(paths[file]), paths[file]);
        stats[file] =
            add_in_order(runtime, reader, all.accumulator, recipe.params.k, threads_for_file, after_fault[file]);
      } catch (...) {
        errors[file] = std::current_exception();
        std::fill(after_fault.begin() + file, after_fault.end(), true);
      }
    }
  });
  for (size_t file = 0; file < paths.size(); ++file) {
    if (errors[file]) std::rethrow_exception(errors[file]);
    all.stats += stats[file];
  }
  return all;
}

// Replaces the sketch with what `sketch_again` gives for a higher min_count, if it needs one and that can be had.
void drop_recurring_errors(Sketched& sketched, const Recipe& first, const auto& sketch_again) {
  if (!sketched.count_above_errors) return;
  Recipe recipe = first;
  recipe.min_count = *sketched.count_above_errors;
  try {
    sketched = sketch_again(recipe);
    sketched.min_count = recipe.min_count;
  } catch (const TooFewFrequentKmers&) {  // NOLINT(bugprone-empty-catch): the first sketch still tells of its errors
  }
}

class RecordSketcher final : public SketchReader {
 public:
  RecordSketcher(Runtime& runtime, std::unique_ptr<ByteStream> bytes, std::string path, Recipe recipe, uint64_t skipped)
      : runtime_(runtime), path_(std::move(path)), reader_(std::move(bytes), path_), recipe_(std::move(recipe)) {
    for (; skipped != 0 && reader_.next_record(); --skipped) {
      while (reader_.read(std::span(*buffer_).first(kPieceLetters)) == kPieceLetters) {
      }
    }
  }

  // Records of one piece are gathered and then sketched side by side; a longer one is sketched as it is read.
  std::vector<Sketched> next() override {
    constexpr size_t kMostRecords = 256, kMostLetters = 4 << 20;
    std::vector<Sketched> records;
    std::vector<std::pair<size_t, std::string>> gathered;
    for (size_t letters = 0; records.size() < kMostRecords && letters < kMostLetters;) {
      ended_ = !reader_.next_record();
      if (ended_) break;
      std::string name = reader_.record_name();
      if (name.empty()) reader_.fail_record("the record has no name");
      Pieces pieces(reader_, recipe_.params.k, /*one_record=*/true);
      const std::string_view first = pieces.next(*buffer_);
      if (first.size() < kPieceLetters) {
        gathered.emplace_back(records.size(), first);
        records.push_back({Sketch(recipe_.params)});
        records.back().sketch.stats = pieces.stats;
      } else {
        Accumulator accumulator(recipe_, /*reads=*/false);
        accumulator.add(first);
        pieces.add_rest_to(accumulator, *buffer_);
        records.push_back(finish_sketch(accumulator, recipe_, pieces.stats, /*reads=*/false, path_));
      }
      records.back().name = std::move(name);
      letters += pieces.stats.bases;
    }
    runtime_.parallel_for(gathered.size(), [&](size_t i, int) {
      Accumulator accumulator(recipe_, /*reads=*/false);
      accumulator.add(gathered[i].second);
      records[gathered[i].first].sketch.scores = accumulator.finish().scores;
    });
    return records;
  }

 private:
  Runtime& runtime_;
  std::string path_;
  SequenceReader reader_;
  Recipe recipe_;
  std::unique_ptr<Pieces::Buffer> buffer_ = make_buffer();
};

}  // namespace

Sketched finish_sketch(Accumulator& accumulator, const Recipe& recipe, const SequenceStats& stats, bool reads,
                       std::string_view path) {
  Sketched done{Sketch(recipe.params)};
  done.sketch.stats = stats;
  try {
    auto [scores, min_count, count_above_errors] = accumulator.finish();
    done.sketch.scores = std::move(scores);
    done.count_above_errors = count_above_errors;
    if (reads && recipe.min_count == Recipe::kByCoverage) done.min_count = min_count;
    if (reads) done.depths = accumulator.depths(min_count);
  } catch (const TooFewFrequentKmers& error) {
    throw TooFewFrequentKmers(fmt::format("{}: {}", path, error.what()));
  }
  return done;
}

Sketched sketch_together(Runtime& runtime, std::span<const std::string> paths, std::unique_ptr<ByteStream> opened,
                         const Recipe& recipe, const ReadOptions& options, size_t genomes) {
  const auto read = [&](bool sparingly) {
    std::optional<FilesRead> sliced = read_by_slices(runtime, paths, recipe, options, sparingly);
    if (sliced) return std::move(*sliced);
    return read_in_order(runtime, paths, std::move(opened), recipe, options, genomes, sparingly);
  };
  FilesRead all = read(/*sparingly=*/true);
  if (!all.accumulator.counted_enough()) {
    opened = nullptr;
    all = read(/*sparingly=*/false);
  }
  Sketched sketched = finish_sketch(all.accumulator, recipe, all.stats, all.are_reads, paths[0]);
  if (!sketched.count_above_errors || !are_regular(paths)) return sketched;
  drop_recurring_errors(sketched, recipe, [&](const Recipe& stricter) {
    return sketch_together(runtime, paths, nullptr, stricter, options, genomes);
  });
  return sketched;
}

std::unique_ptr<SketchReader> sketch_each_record(Runtime& runtime, std::unique_ptr<ByteStream> bytes,
                                                 const std::string& path, const Recipe& recipe, uint64_t skipped) {
  return std::make_unique<RecordSketcher>(runtime, std::move(bytes), path, recipe, skipped);
}

Sketch sketch_text(std::string_view text, const Recipe& recipe, const Poll& poll) {
  const auto sketch_with = [&](const Recipe& with) {
    SequenceReader reader = SequenceReader::of_text(text);
    Accumulator accumulator(with, reader.is_fastq());
    Pieces pieces(reader, with.params.k);
    Pieces::Buffer buffer;  // beside the reader's, one on the heap would make it grow and shrink with every call
    pieces.add_rest_to(accumulator, buffer, poll);
    return finish_sketch(accumulator, with, pieces.stats, /*reads=*/false, "sequence");
  };
  Sketched sketched = sketch_with(recipe);
  drop_recurring_errors(sketched, recipe, sketch_with);
  return std::move(sketched.sketch);
}

}  // namespace kindb
