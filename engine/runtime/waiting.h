// How threads wait for each other. A thread that serves a user waits through these, so that it can be interrupted.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <utility>

#include "engine/core/error.h"

namespace kindb {

// SQLite and Python learn of an interrupt only when they are asked, so a wait wakes this often to ask.
constexpr std::chrono::milliseconds kPollInterval(20);

// Waits until ready() holds under the lock. Meanwhile it calls `poll`, if any, with the lock released.
template <class Condition, class Ready>
void await(Condition& changed, std::unique_lock<std::mutex>& lock, const Poll& poll, Ready ready) {
  if (!poll) return changed.wait(lock, ready);
  while (!changed.wait_for(lock, kPollInterval, ready)) {
    lock.unlock();
    poll();
    lock.lock();
  }
}

template <class Result>
Result await(std::future<Result>& result, const Poll& poll) {
  while (poll && result.wait_for(kPollInterval) == std::future_status::timeout) poll();
  return result.get();
}

// A queue between threads that holds at most `capacity` items. Thread-safe.
template <class Item>
class Channel {
 public:
  explicit Channel(size_t capacity) : capacity_(capacity) {}

  // Waits while the channel is full. Throws Cancelled if `stop` is requested.
  void push(Item item, const std::stop_token& stop = {}) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, stop, [&] { return items_.size() < capacity_; });
    throw_if_stopped(stop);
    items_.push_back(std::move(item));
    lock.unlock();
    has_news_.notify_one();
  }

  // Calls `push_all`, and then closes the channel. If that throws, readers get the exception after the last item.
  void fill(const std::function<void()>& push_all) noexcept {
    try {
      push_all();
      close();
    } catch (...) {
      close(std::current_exception());
    }
  }

  void close(std::exception_ptr error = nullptr) {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    error_ = std::move(error);
    has_news_.notify_all();
  }

  // Waits for the next item. Returns nothing once the channel is closed and empty.
  std::optional<Item> pop(const Poll& poll = {}) {
    if (poll) poll();
    std::unique_lock lock(mutex_);
    await(has_news_, lock, poll, [&] { return closed_ || !items_.empty(); });
    if (items_.empty() && error_) std::rethrow_exception(error_);
    if (items_.empty()) return std::nullopt;
    std::optional<Item> item = std::move(items_.front());
    items_.pop_front();
    has_room_.notify_one();
    return item;
  }

 private:
  size_t capacity_;
  std::mutex mutex_;
  std::condition_variable has_news_;
  std::condition_variable_any has_room_;
  std::deque<Item> items_;
  bool closed_ = false;
  std::exception_ptr error_;
};

// Lets tasks that run side by side do one step, such as reading a file, one at a time and in order.
class Turns {
 public:
  class Turn {
   public:
    // Waits until the turn before has ended. Throws if that one was dropped instead, as when its task failed.
    void begin() const {
      if (before_.valid()) before_.get();
    }
    void end() { ended_.set_value(); }

   private:
    friend class Turns;
    std::shared_future<void> before_;
    std::promise<void> ended_;
  };

  // Not thread-safe: the order of the calls is the order of the turns.
  [[nodiscard]] Turn next() {
    Turn turn;
    turn.before_ = std::exchange(last_, turn.ended_.get_future());
    return turn;
  }

 private:
  std::shared_future<void> last_;
};

}  // namespace kindb
