#pragma once

#include <string>

namespace kindb {

// The name of an unfinished file, which is removed when this object is destroyed. It is also removed if SIGTERM,
// SIGHUP, SIGINT or the like ends the process first. For that, those signals are handled while any such name lives,
// unless the program handles or ignores them itself. Safe to use from several threads.
class TemporaryName {
 public:
  // `path` must be absolute. The file need not exist yet.
  explicit TemporaryName(std::string path);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  static void remove_all_and_end(int signal);

  std::string path_;
  TemporaryName* next_ = nullptr;
};

}  // namespace kindb
