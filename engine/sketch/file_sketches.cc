#include "engine/sketch/file_sketches.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/cuda/gpu.h"
#include "engine/sketch/sketch_file.h"

namespace kindb {
namespace {

// A GPU inflates each file with one warp, so it needs thousands in flight; and it runs only so many streams at once.
constexpr int kLanes = 6;  // on each GPU
constexpr size_t kFilesInLane = 576;
constexpr size_t kMostAhead = 4 * kLanes * kFilesInLane;  // for each GPU
constexpr int kMostOpenReaders = 16;

}  // namespace

FileSketches::FileSketches(Runtime& runtime, std::vector<Sample> samples, Recipe recipe, bool per_record)
    : runtime_(runtime),
      samples_(std::move(samples)),
      recipe_(std::move(recipe)),
      per_record_(per_record),
      options_(runtime.read_options(stop_.get_token())) {
  const Settings& settings = runtime.settings();
  const size_t gpus = settings.gpu_numbers.size();
  const size_t affordable = settings.memory / 4 / (recipe_.params.buckets * sizeof(Score));
  slots_ = std::vector<Slot>(std::clamp<size_t>(std::min(samples_.size(), affordable), 1, gpus * kMostAhead));
  for (const Sample& sample : samples_) {
    if (sample.paths.size() != 1 || sample.bytes > GpuSketcher::kLargestFile) continue;
    cpu_seconds_ +=
        static_cast<double>(sample.bytes) / (sample.paths[0].ends_with(".gz") ? 1.3e8 : 8e8) / settings.threads;
  }
  if (settings.decompression == Decompression::kGpu) {
    if (Gpu* gpu = runtime.choose_gpu(HUGE_VAL, 0); gpu == nullptr || !gpu->can_inflate()) {
      throw DeviceError("decompression=gpu needs a GPU, and a kindb built with nvCOMP; use decompression=auto");
    }
  }
  const bool forced = settings.device == DeviceChoice::kGpu || settings.decompression == Decompression::kGpu;
  const bool suits_gpu = !per_record && recipe_.min_count <= 1 && settings.device != DeviceChoice::kCpu;
  const std::lock_guard lock(mutex_);
  if (suits_gpu && (forced || cpu_seconds_ > 1)) {
    lanes_take_all_ = forced;
    if (forced) cpu_seconds_ = HUGE_VAL;
    lanes_running_ = static_cast<int>(std::min(gpus * kLanes, divide_up(samples_.size(), 16)));
    for (int lane = 0; lane < lanes_running_; ++lane) lanes_.emplace_back([this, lane] { work_in_lane(lane); });
  }
  start_cores();
}

FileSketches::~FileSketches() {
  std::unique_lock lock(mutex_);
  stop_.request_stop();
  changed_.notify_all();
  changed_.wait(lock, [&] { return busy_cores_ == 0 && lanes_running_ == 0; });
}

size_t FileSketches::claimable() const {
  return open_readers_ >= kMostOpenReaders ? 0 : std::min(samples_.size(), front_ + slots_.size()) - unclaimed_;
}

void FileSketches::start_cores() {
  const size_t waiting = handed_back_.size() + (lanes_take_all_ ? 0 : claimable());
  for (size_t started = 0; started < waiting && busy_cores_ < runtime_.settings().threads && !stop_.stop_requested();
       ++started) {
    ++busy_cores_;
    runtime_.post([this] { work_on_core(); });
  }
}

// One sample a task, so that the lanes' reading and large files' slices, which use the same pool, get their turn.
void FileSketches::work_on_core() {
  std::unique_lock lock(mutex_);
  if (!stop_.stop_requested() && (!handed_back_.empty() || (!lanes_take_all_ && claimable() != 0))) {
    const size_t sample = handed_back_.empty() ? unclaimed_++ : handed_back_.front();
    if (!handed_back_.empty()) handed_back_.pop_front();
    std::unique_ptr<SketchReader> reader = std::move(slot(sample).rest);
    open_readers_ -= reader ? 1 : 0;
    lock.unlock();
    Slot done = advance(sample, std::move(reader));
    lock.lock();
    open_readers_ += done.rest ? 1 : 0;
    slot(sample) = std::move(done);
  }
  --busy_cores_;
  start_cores();
  changed_.notify_all();
}

FileSketches::Slot FileSketches::advance(size_t sample, std::unique_ptr<SketchReader> reader) {
  Slot done{.ready = true};
  try {
    const std::vector<std::string>& paths = samples_[sample].paths;
    if (!reader) {
      auto bytes = PrefixedStream::peek(open_bytes(paths[0], options_));
      if (auto file = paths.size() == 1 ? open_sketch_file(bytes, paths[0]) : nullptr) {
        file->adopt(recipe_, paths[0]);
        reader = std::move(file);
      } else if (per_record_) {
        reader = sketch_each_record(runtime_, std::move(bytes), paths[0], recipe_);
      } else {
        done.sketches.push_back(sketch_together(runtime_, paths, std::move(bytes), recipe_, options_));
        return done;
      }
    }
    done.sketches = reader->next();
    if (!reader->ended()) done.rest = std::move(reader);
  } catch (...) {
    done.error = std::current_exception();
  }
  return done;
}

// Whatever goes wrong in a lane, the cores can still do its work, and they name any fault in the input.
void FileSketches::work_in_lane(int lane) {
  try {
    const std::vector<Gpu*> gpus = runtime_.choose_gpus(cpu_seconds_, /*gpu_seconds=*/0.5);
    if (!gpus.empty()) run_lane(*gpus[lane % gpus.size()], lane);
  } catch (const DeviceError& error) {
    runtime_.give_up_gpu(error.what());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  const std::lock_guard lock(mutex_);
  if (--lanes_running_ == 0) lanes_take_all_ = false;
  start_cores();
  changed_.notify_all();
}

void FileSketches::run_lane(Gpu& gpu, int lane) {
  const auto sketcher = gpu.make_sketcher(runtime_, recipe_, kLanes, options_);
  {
    // A core does more by reading and inflating for the GPU than by sketching.
    const std::lock_guard lock(mutex_);
    lanes_take_all_ = true;
  }
  // Lanes begin with runs of different lengths, so that they do not all read, and then all inflate, together.
  const size_t lanes = runtime_.settings().gpu_numbers.size() * kLanes;
  for (size_t most = divide_up(kFilesInLane * (lane + 1), lanes);; most = kFilesInLane) {
    std::unique_lock lock(mutex_);
    const auto wanted = [&] { return std::min({most, divide_up(slots_.size(), lanes), samples_.size() - unclaimed_}); };
    changed_.wait(lock, [&] { return stop_.stop_requested() || wanted() == 0 || claimable() >= wanted(); });
    if (stop_.stop_requested() || wanted() == 0) return;
    const size_t first = unclaimed_;
    const auto run =
        std::span(samples_).subspan(first, sketcher->fitting(std::span(samples_).subspan(first, wanted())));
    unclaimed_ += run.size();
    lock.unlock();
    std::vector<std::optional<Sketch>> sketches(run.size());
    std::exception_ptr failure;
    try {
      sketches = sketcher->sketch(run);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    for (size_t i = 0; i < run.size(); ++i) {
      if (sketches[i]) {
        slot(first + i).sketches.push_back({std::move(*sketches[i])});
        slot(first + i).ready = true;
        ++on_gpu_;
      } else {
        handed_back_.insert(std::ranges::upper_bound(handed_back_, first + i), first + i);
      }
    }
    start_cores();
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }
}

std::optional<Sketched> FileSketches::next(const Poll& poll) {
  while (ready_.empty()) {
    if (poll) poll();
    std::unique_lock lock(mutex_);
    if (std::exchange(front_done_, false)) {
      ++front_;
      start_cores();
      if (front_ % 64 == 0 || slots_.size() < kMostAhead) changed_.notify_all();
    }
    if (front_ == samples_.size()) return std::nullopt;
    Slot& front = slot(front_);
    if (!changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return front.ready; })) continue;
    front.ready = false;
    front_done_ = !front.rest;
    if (front.error) std::rethrow_exception(std::exchange(front.error, nullptr));
    std::ranges::move(std::exchange(front.sketches, {}), std::back_inserter(ready_));
    if (front.rest) handed_back_.push_front(front_);
    start_cores();
  }
  Sketched sketched = std::move(ready_.front());
  ready_.pop_front();
  return sketched;
}

}  // namespace kindb
