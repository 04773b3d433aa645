// The exceptions that the engine throws, and the two ways to stop a job.
#pragma once

#include <functional>
#include <stdexcept>
#include <stop_token>

namespace kindb {

// A file, argument or setting that the user can correct. The message names it and the cause.
class InputError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A GPU is missing or a call to it failed.
class DeviceError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Nothing has failed, but there is no GPU, or none that suits the job.
class GpuUnavailable : public DeviceError {
  using DeviceError::DeviceError;
};

// A job was stopped on request.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("interrupted") {}
};

// Called on the caller's own thread at least every 50 ms of a long job. Throwing from it abandons the job.
using Poll = std::function<void()>;

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled();
}

}  // namespace kindb
