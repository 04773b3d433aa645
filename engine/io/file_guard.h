// Keeps a job from writing over a file that it reads. Whatever opens or lists an input calls note_input(), and every
// output holds an OutputClaim; whichever of the two comes second throws InputError. Files are compared by device and
// inode, so links and other spellings of a path change nothing. Pipes, devices and empty files have nothing to lose,
// and are not guarded.
//
// The record is the whole process's. Everything here is safe to call from several threads.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

namespace kindb {

using FileIdentity = std::pair<dev_t, ino_t>;

// Says that `path`, or "-" for standard input, is read or about to be. Costs no system call unless a file is claimed.
void note_input(const std::string& path);

// While this lives, no output may replace a file that was noted since it was made. It spans a statement or a verb.
class InputScope {
 public:
  InputScope();
  // Guards this one file instead: a script, whose commands have scopes of their own.
  explicit InputScope(const std::string& path);
  InputScope(const InputScope&) = delete;
  InputScope& operator=(const InputScope&) = delete;
  ~InputScope();

  // Expires with the scope that was made last, which is the running statement's. It has already if there is none.
  [[nodiscard]] static std::weak_ptr<const void> newest();

 private:
  friend class OutputClaim;
  friend void note_input(const std::string& path);

  [[nodiscard]] bool has(FileIdentity file);

  bool collects_;
  std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
  std::unordered_set<std::string> paths_;  // not yet looked up
  std::set<FileIdentity> files_;
};

// While this lives, the file now at `path` may not be read, and no other output may take that path. "-" is standard
// output, which several outputs may share.
class OutputClaim {
 public:
  explicit OutputClaim(std::string path);
  OutputClaim(const OutputClaim&) = delete;
  OutputClaim& operator=(const OutputClaim&) = delete;
  ~OutputClaim();

  // Throws if something has tried to read the file, in case that failure was passed over, as by --keep-going.
  void require_unread() const;

 private:
  friend void note_input(const std::string& path);

  std::string path_;
  std::string real_path_;
  std::optional<FileIdentity> file_;
  bool was_read_ = false;
};

}  // namespace kindb
