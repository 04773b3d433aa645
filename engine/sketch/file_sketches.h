#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/runtime/runtime.h"
#include "engine/sketch/sketch.h"

namespace kindb {

// Sketches files on the runtime's pool, a bounded number ahead of the reader, and yields them in order.
class FileSketches {
 public:
  FileSketches(Runtime& runtime, std::vector<std::string> paths, const SketchParams& params);
  FileSketches(const FileSketches&) = delete;
  FileSketches& operator=(const FileSketches&) = delete;
  // Stops the files in progress and waits for them.
  ~FileSketches();

  struct Item {
    std::string path;
    Sketch sketch;
  };

  // The next file's sketch, or nothing after the last. Throws that file's InputError.
  std::optional<Item> next(const Poll& poll = {});

 private:
  Runtime& runtime_;
  std::vector<std::string> paths_;
  SketchParams params_;
  Gpu* gpu_;
  size_t submitted_ = 0;
  std::stop_source stop_;
  std::deque<std::future<Item>> ahead_;
};

}  // namespace kindb
