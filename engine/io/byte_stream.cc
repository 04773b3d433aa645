#include "engine/io/byte_stream.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "engine/core/error.h"
#include "engine/io/gzip.h"

namespace kindb {
namespace {

using namespace std::string_view_literals;

class File final : public ByteStream {
 public:
  // O_NONBLOCK keeps a named pipe with no writer yet from blocking past a stop request.
  File(std::string path, std::stop_token stop)
      : path_(std::move(path)),
        stop_(std::move(stop)),
        descriptor_(path_ == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) fail();
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override { close(descriptor_); }

  // The first bytes, which read() still returns. Pipes cannot seek back.
  std::string_view peek() {
    head_.resize(8);
    head_.resize(read_descriptor(head_));
    return head_;
  }

  size_t read(std::span<char> out) override {
    const size_t peeked = head_.copy(out.data(), out.size());
    head_.erase(0, peeked);
    return peeked + read_descriptor(out.subspan(peeked));
  }

 private:
  size_t read_descriptor(std::span<char> out) {
    size_t filled = 0;
    while (filled < out.size() && !ended_) {
      throw_if_stopped(stop_);
      if (pollfd ready{descriptor_, POLLIN, 0}; poll(&ready, 1, /*timeout=*/20) <= 0) continue;
      const ssize_t count = ::read(descriptor_, out.data() + filled, out.size() - filled);
      if (count < 0 && errno != EINTR && errno != EAGAIN) fail();
      ended_ = count == 0;
      filled += std::max<ssize_t>(count, 0);
    }
    return filled;
  }

  [[noreturn]] void fail() const {
    throw InputError(fmt::format("{}: {}", path_, std::generic_category().message(errno)));
  }

  std::string path_;
  std::stop_token stop_;
  int descriptor_;
  std::string head_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> open_bytes(const std::string& path, std::stop_token stop) {
  auto file = std::make_unique<File>(path, std::move(stop));
  const std::string_view head = file->peek();
  if (head.starts_with(kGzipMagic)) return inflate_gzip(std::move(file), path);
  constexpr std::array kOtherFormats{std::pair{"\x28\xb5\x2f\xfd"sv, "zstd"}, std::pair{"\xfd\x37zXZ"sv, "xz"},
                                     std::pair{"BZh"sv, "bzip2"}, std::pair{"PK\x03\x04"sv, "zip"}};
  for (const auto& [magic, format] : kOtherFormats) {
    if (head.starts_with(magic)) {
      throw InputError(fmt::format("{}: compressed with {}; kindb reads plain and gzip files", path, format));
    }
  }
  return file;
}

}  // namespace kindb
