#include "engine/io/read_ahead.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace kindb {
namespace {

class ReadAhead final : public ByteStream {
 public:
  ReadAhead(const std::string& path, const ReadOptions& options, size_t most_bytes, Poll poll)
      : poll_(std::move(poll)), reader_([=, this](const std::stop_token& stop) {
          read_all(path, {stop, options.direct, options.counter}, most_bytes / kPiece);
        }) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size() && (at_ < piece_.size() || take_piece())) {
      const size_t count = piece_.copy(out.data() + filled, out.size() - filled, at_);
      at_ += count, filled += count;
    }
    return filled;
  }

 private:
  static constexpr size_t kPiece = 256 << 10;

  void read_all(const std::string& path, const ReadOptions& options, size_t most_pieces) {
    std::exception_ptr error;
    try {
      const auto bytes = open_bytes(path, options);
      for (size_t count = kPiece; count == kPiece; changed_.notify_all()) {
        std::string piece(kPiece, 0);
        piece.resize(count = bytes->read(piece));
        std::unique_lock lock(mutex_);
        if (!changed_.wait(lock, options.stop, [&] { return pieces_.size() <= most_pieces; })) return;
        pieces_.push_back(std::move(piece));
      }
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    ended_ = true;
    error_ = error;
    changed_.notify_all();
  }

  bool take_piece() {
    for (;;) {
      poll_();
      std::unique_lock lock(mutex_);
      if (!changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return ended_ || !pieces_.empty(); })) continue;
      if (pieces_.empty() && error_) std::rethrow_exception(error_);
      if (pieces_.empty()) return false;
      piece_ = std::move(pieces_.front());
      pieces_.pop_front();
      at_ = 0;
      changed_.notify_all();
      return true;
    }
  }

  Poll poll_;
  std::string piece_;
  size_t at_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::string> pieces_;
  bool ended_ = false;
  std::exception_ptr error_;
  std::jthread reader_;
};

}  // namespace

std::unique_ptr<ByteStream> read_ahead(const std::string& path, const ReadOptions& options, size_t most_bytes,
                                       Poll poll) {
  return std::make_unique<ReadAhead>(path, options, most_bytes, std::move(poll));
}

}  // namespace kindb
