#include "engine/io/byte_stream.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/core/error.h"
#include "engine/io/file_guard.h"
#include "engine/io/file_version.h"
#include "engine/io/gzip.h"
#include "engine/io/pipe_claim.h"

namespace kindb {
namespace {

class File final : public ByteStream {
 public:
  // O_NONBLOCK keeps a named pipe with no writer yet from blocking past a stop request.
  File(std::string path, ReadOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        descriptor_(path_ == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) fail();
    version_ = version_of(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override { close(descriptor_); }

  // Standard input is read as a pipe is, even if it comes from a file.
  [[nodiscard]] bool regular() const { return version_ && path_ != "-"; }

  void claim_pipe() { claim_.emplace(descriptor_, path_); }

  void seek(uint64_t offset) const {
    if (offset != 0 && lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail();
  }

  void bypass_cache() {
    if (fcntl(descriptor_, F_SETFL, O_DIRECT) != 0) {
      throw InputError(fmt::format("{}: its file system cannot bypass the page cache; turn direct_reads off", path_));
    }
    direct_ = true;
  }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && !ended_) {
      throw_if_stopped(options_.stop);
      if (pollfd ready{descriptor_, POLLIN, 0}; !regular() && poll(&ready, 1, /*timeout=*/20) <= 0) continue;
      const ssize_t count = ::read(descriptor_, out.data() + filled, out.size() - filled);
      if (count < 0 && errno != EINTR && errno != EAGAIN) fail();
      filled += std::max<ssize_t>(count, 0);
      ended_ = count == 0 || (direct_ && filled % 512 != 0);  // an unaligned read, even at the end, is an error
      if (count > 0 && claim_) claim_->note_read();
      if (ended_ && version_of(descriptor_) != version_) throw_changed(path_);
    }
    if (options_.counter != nullptr) options_.counter->fetch_add(filled, std::memory_order_relaxed);
    return filled;
  }

 private:
  [[noreturn]] void fail() const {
    throw InputError(fmt::format("{}: {}", path_, std::generic_category().message(errno)));
  }

  std::string path_;
  ReadOptions options_;
  int descriptor_;
  std::optional<FileVersion> version_;  // when it was opened
  std::optional<PipeClaim> claim_;
  bool direct_ = false;
  bool ended_ = false;
};

// Direct reads must be aligned in the file, in memory and in length, and get no read-ahead, so they must be long.
class DirectFile final : public ByteStream {
 public:
  DirectFile(std::unique_ptr<File> file, uint64_t offset) : file_(std::move(file)), skipped_(offset % kAlignment) {
    file_->seek(offset - skipped_);
    file_->bypass_cache();
  }

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size()) {
      if (unread_.empty()) {
        unread_ = {buffer_->bytes, file_->read(buffer_->bytes)};
        unread_.remove_prefix(std::min(unread_.size(), std::exchange(skipped_, 0)));
        if (unread_.empty()) break;
      }
      const size_t count = unread_.copy(out.data() + filled, out.size() - filled);
      unread_.remove_prefix(count);
      filled += count;
    }
    return filled;
  }

 private:
  static constexpr size_t kAlignment = 4096;
  struct alignas(kAlignment) Buffer {
    char bytes[1 << 20];
  };

  std::unique_ptr<File> file_;
  size_t skipped_;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string_view unread_;
};

}  // namespace

std::unique_ptr<PrefixedStream> PrefixedStream::peek(std::unique_ptr<ByteStream> stream) {
  auto peeked = std::make_unique<PrefixedStream>("", std::move(stream));
  peeked->peeked_.resize(262);  // the furthest that a format's mark lies, which is tar's
  peeked->peeked_.resize(peeked->rest_->read(peeked->peeked_));
  peeked->prefix_ = peeked->peeked_;
  return peeked;
}

size_t PrefixedStream::read(std::span<char> out) {
  const size_t count = prefix_.copy(out.data(), out.size());
  prefix_.remove_prefix(count);
  return count + (rest_ && count < out.size() ? rest_->read(out.subspan(count)) : 0);
}

// A listing glances at every file, so the usual cases take three system calls and inflate no more than is wanted.
std::string read_start(const std::string& path, size_t bytes) {
  std::string start(bytes, 0);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const ssize_t count = descriptor >= 0 ? read(descriptor, start.data(), bytes) : -1;
  if (descriptor >= 0) close(descriptor);
  if (count > 0 && (start[0] == '@' || start[0] == '>')) return start.erase(count);
  if (count > 0 && start.starts_with(kGzipMagic)) {
    std::string text = inflate_start(std::string_view(start).substr(0, std::min<size_t>(count, bytes / 2)), bytes);
    if (text.size() >= bytes / 2) return text;
  }
  start.resize(decompress(std::make_unique<File>(path, ReadOptions()), path)->read(start));
  return start;
}

std::unique_ptr<ByteStream> open_raw(const std::string& path, const ReadOptions& options, uint64_t offset) {
  note_input(path);
  auto file = std::make_unique<File>(path, options);
  if (!file->regular()) file->claim_pipe();
  if (options.direct && file->regular()) return std::make_unique<DirectFile>(std::move(file), offset);
  file->seek(offset);
  return file;
}

}  // namespace kindb
