#include "engine/sketch/file_sketches.h"

#include "engine/cuda/gpu.h"
#include "engine/sketch/sketcher.h"

namespace kindb {

// The cores read, inflate and parse either way, so a GPU that only hashes does not repay its start unasked.
FileSketches::FileSketches(Runtime& runtime, std::vector<std::string> paths, const SketchParams& params)
    : runtime_(runtime), paths_(std::move(paths)), params_(params), gpu_(runtime.choose_gpu(0, 0)) {}

FileSketches::~FileSketches() {
  stop_.request_stop();
  for (const auto& result : ahead_) {
    if (result.valid()) result.wait();
  }
}

std::optional<FileSketches::Item> FileSketches::next(const Poll& poll) {
  // Enough that one large file does not idle the other threads.
  const size_t most_ahead = size_t{32} * runtime_.settings().threads;
  if (!ahead_.empty() && !ahead_.front().valid()) ahead_.pop_front();
  while (submitted_ < paths_.size() && ahead_.size() < most_ahead) {
    ahead_.push_back(runtime_.submit([this, &path = paths_[submitted_++]] {
      throw_if_stopped(stop_.get_token());
      SequenceReader reader(open_bytes(path, stop_.get_token()), path);
      const auto sketcher = gpu_ != nullptr ? gpu_->make_sketcher(params_) : make_cpu_sketcher(params_);
      return Item{path, sketch_records(reader, params_, *sketcher)};
    }));
  }
  if (ahead_.empty()) return std::nullopt;
  return await(ahead_.front(), poll);
}

}  // namespace kindb
