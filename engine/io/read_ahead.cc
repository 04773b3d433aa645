#include "engine/io/read_ahead.h"

#include <thread>

#include "engine/runtime/waiting.h"

namespace kindb {
namespace {

class ReadAhead final : public ByteStream {
 public:
  ReadAhead(const std::string& path, const ReadOptions& options, size_t most_bytes, Poll poll)
      : poll_(std::move(poll)), pieces_(most_bytes / kPiece + 1), reader_([=, this](const std::stop_token& stop) {
          pieces_.fill([&] { read_all(path, {stop, options.direct, options.counter}); });
        }) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size()) {
      if (at_ == piece_.size()) {
        std::optional<std::string> next = pieces_.pop(poll_);
        if (!next) break;
        piece_ = std::move(*next);
        at_ = 0;
      }
      const size_t count = piece_.copy(out.data() + filled, out.size() - filled, at_);
      at_ += count;
      filled += count;
    }
    return filled;
  }

 private:
  static constexpr size_t kPiece = 256 << 10;

  void read_all(const std::string& path, const ReadOptions& options) {
    const auto bytes = open_bytes(path, options);
    for (size_t count = kPiece; count == kPiece;) {
      std::string piece(kPiece, 0);
      count = bytes->read(piece);
      piece.resize(count);
      pieces_.push(std::move(piece), options.stop);
    }
  }

  Poll poll_;
  std::string piece_;
  size_t at_ = 0;
  Channel<std::string> pieces_;
  std::jthread reader_;
};

}  // namespace

std::unique_ptr<ByteStream> read_ahead(const std::string& path, const ReadOptions& options, size_t most_bytes,
                                       Poll poll) {
  return std::make_unique<ReadAhead>(path, options, most_bytes, std::move(poll));
}

}  // namespace kindb
