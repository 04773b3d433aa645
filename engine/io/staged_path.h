#pragma once

#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace kindb {

// A file that is made under another name beside its own, and appears only when it is whole.
class StagedPath {
 public:
  explicit StagedPath(std::string path, std::string staging = "");
  StagedPath(const StagedPath&) = delete;
  StagedPath& operator=(const StagedPath&) = delete;
  // Removes the file unless it was published.
  ~StagedPath();

  [[nodiscard]] const std::string& staging() const { return staging_; }
  // The file must have been synced.
  void publish();

 private:
  std::string path_;
  std::string staging_;
};

// Buffered output to a staged file, or straight to "-" (standard output), a pipe or a device. Throws InputError.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  // Writes from `offset` into the file that another process has set aside. It is closed, but not published.
  OutputFile(std::string staging, uint64_t offset);

  // Leaves the file's last `bytes` for other processes to write, and gives its path. Empty if it is not staged.
  [[nodiscard]] std::string set_aside(uint64_t bytes);
  [[nodiscard]] uint64_t written() const { return written_; }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  // For C's own functions; close() reports their errors.
  [[nodiscard]] std::FILE* stream() const { return file_.get(); }
  // Does all of publishing that can fail for lack of space, so that several files can appear together.
  void close();
  void publish();

 private:
  struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };
  void check(bool succeeded) const;
  void start_buffering();
  void give_name();

  std::string path_;
  std::unique_ptr<StagedPath> staged_;
  bool unnamed_ = false;
  std::unique_ptr<char[]> buffer_;
  std::unique_ptr<std::FILE, Closer> file_;
  bool durable_ = false;
  size_t written_ = 0;
  size_t flushed_ = 0;
};

}  // namespace kindb
