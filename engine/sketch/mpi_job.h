#pragma once

#include "engine/sketch/file_sketches.h"

namespace kindb {

class Spread;

// FileSketches whose samples are spread over the settings' team, if there is one and none of them is a pipe.
class SpreadSketches {
 public:
  SpreadSketches(Runtime& runtime, std::vector<Sample> samples, Recipe recipe, bool per_record);
  ~SpreadSketches();

  std::optional<Sketched> next(const Poll& poll = {});
  [[nodiscard]] size_t sample() const { return alone_ ? alone_->sample() : sample_; }
  [[nodiscard]] bool within_sample() const { return alone_ ? alone_->within_sample() : within_sample_; }

 private:
  std::optional<FileSketches> alone_;
  std::unique_ptr<Spread> spread_;
  std::string part_;
  std::string_view unread_;
  size_t sample_ = 0;
  bool within_sample_ = false;
};

}  // namespace kindb
