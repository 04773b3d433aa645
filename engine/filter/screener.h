#pragma once

#include <deque>
#include <mutex>

#include "engine/filter/marker.h"
#include "engine/io/reads.h"
#include "engine/io/sample.h"
#include "engine/io/slices.h"

namespace kindb {

struct ScreenOptions {
  // If either is set, a read that reaches both matches, in place of Filter::matches.
  std::optional<uint64_t> min_hits;
  std::optional<double> min_fraction;
  std::optional<bool> interleaved;  // by default, as a file's first names suggest
  bool keep_text = false;
};

// Some reads of one sample, in order, mates next to each other.
struct ScreenedReads {
  struct Verdict {
    simd::HitCounts counts;
    bool matched;  // it or its mate
  };
  struct Read {
    int file;  // 1 for the file of mates
    size_t number;
    int mate;  // 1 or 2; 0 if it has none
  };

  const MateFiles* sample = nullptr;
  bool paired = false;
  bool of_slice = false;
  std::array<Reads, 2> files;
  std::array<std::vector<uint8_t>, 2> marks;  // of their letters
  std::vector<Verdict> verdicts;
  std::vector<std::string> made;  // by the screener's `finish`

  [[nodiscard]] Read operator[](size_t read) const {
    const int second = static_cast<int>(read % 2);
    return sample->mates.empty() ? Read{0, read, paired ? 1 + second : 0} : Read{second, read / 2, 1 + second};
  }
};

// Screens batches of reads on every thread, and gives them in order, in bounded memory. One thread at a time may use
// it. Destroying it stops the work and waits for it.
class Screener {
 public:
  using Finish = std::function<void(ScreenedReads&)>;

  // The runtime must outlive this. `finish`, if given, is called on the thread that screened a batch.
  Screener(Runtime& runtime, std::shared_ptr<const Filter> filter, std::vector<MateFiles> samples,
           const ScreenOptions& options, Finish finish = nullptr);
  Screener(const Screener&) = delete;
  Screener& operator=(const Screener&) = delete;
  ~Screener();

  // Returns the next batch, or null at the end. Its `sample` is valid while the Screener lives. Throws InputError for a
  // bad file or for mates that disagree, and DeviceError if a GPU fails with device=gpu.
  std::unique_ptr<ScreenedReads> next(const Poll& poll);

  // Fresh memory costs as much as parsing, so give back a batch that is finished with.
  void reuse(std::unique_ptr<ScreenedReads> batch);

  [[nodiscard]] bool on_gpu() const { return marker_.on_gpu(); }

 private:
  // False if no batch can be started until those that are coming have been taken.
  bool start_batch();
  std::unique_ptr<ScreenedReads> empty_batch();
  std::unique_ptr<ScreenedReads> make_batch(std::array<Turns::Turn, 2> turns);
  // Null if the slice is malformed, or was cut wrongly.
  std::unique_ptr<ScreenedReads> make_batch(size_t slice);
  void end_slices(bool whole);
  void end_sample();
  void open_sample(const MateFiles& sample);
  // Returns the file of its mates, if it has one.
  std::shared_ptr<ReadsFile> read_first_file(ScreenedReads& batch);
  void judge(ScreenedReads& batch) const;

  Runtime& runtime_;
  std::shared_ptr<const Filter> filter_;
  std::vector<MateFiles> samples_;
  ScreenOptions options_;
  Finish finish_;
  Marker marker_;
  std::stop_source stop_;
  std::deque<std::future<std::unique_ptr<ScreenedReads>>> coming_;
  std::array<Turns, 2> turns_;  // at each of the two files
  std::mutex spares_mutex_;
  std::vector<std::unique_ptr<ScreenedReads>> spares_;
  std::atomic<size_t> bytes_held_ = 0;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> sliced_ = false;
  size_t next_slice_ = 0;
  // These belong to whichever task has the first file's turn, or while `sliced_`, to the caller.
  std::optional<Slices> slices_;
  uint64_t reads_given_ = 0;  // by slices, which the file has yet to pass
  size_t next_sample_ = 0;
  std::optional<bool> interleaved_;
  std::array<std::shared_ptr<ReadsFile>, 2> files_;
};

}  // namespace kindb
