#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace kindb {

// The right to read a pipe. A pipe gives each byte once, so a second reader would take a part of the data, or none, for
// the whole. Claims are shared by all the threads of a process.
class PipeClaim {
 public:
  // `descriptor` is `path`, opened. Throws InputError if another claim holds the pipe, or has used it up.
  PipeClaim(int descriptor, const std::string& path);
  PipeClaim(const PipeClaim&) = delete;
  PipeClaim& operator=(const PipeClaim&) = delete;
  ~PipeClaim();

  // Call when bytes have been taken. The claim then outlasts this object: for ever, or if the pipe has a name by which
  // a new writer can open it, until the statement ends.
  void note_read() { was_read_ = true; }

 private:
  std::pair<uint64_t, uint64_t> pipe_;  // its device and inode
  std::weak_ptr<const void> until_;
  bool was_read_ = false;
};

}  // namespace kindb
