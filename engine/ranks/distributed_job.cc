#include "engine/ranks/distributed_job.h"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

namespace kindb {

std::unique_ptr<DistributedJob> DistributedJob::start(const Settings& settings, std::span<const Range> pieces,
                                                      JobWriter description, Work own, Order order) {
  if (pieces.size() < 2) return nullptr;
  Team& team = description.team;
  std::unique_ptr<DistributedJob> job(new DistributedJob(team, settings.memory / 2 / team.size(), order));
  job->shared_ = std::move(description.shared);
  for (const Range items : pieces) job->pieces_.push_back({.items = items});
  job->working_.resize(std::min(team.size(), pieces.size()));
  const std::string directory = std::filesystem::current_path();

  const std::scoped_lock lock(team.mutex_, job->mutex_);
  if (team.current_ != nullptr) return nullptr;
  job->number_ = ++team.last_job_;
  team.current_ = job.get();
  const auto message = std::make_shared<const std::string>(
      pack(RankMessage::kJob, job->number_, directory, job->allowance_) + description.bytes);
  for (int rank = 0; rank < std::ssize(job->working_); ++rank) {
    if (rank != 0) team.link_.send(rank, message);
    job->claim(rank);
  }
  job->own_thread_ = std::thread(&DistributedJob::work_here, job.get(), std::move(own));
  return job;
}

DistributedJob::~DistributedJob() { leave_team(); }

void DistributedJob::leave_team() {
  stop_.request_stop();
  if (own_thread_.joinable()) own_thread_.join();
  if (number_ == 0) return;
  const std::lock_guard lock(team_.mutex_);
  if (team_.current_ != this) return;
  team_.current_ = nullptr;
  for (int rank = 1; rank < std::ssize(working_); ++rank) team_.link_.send_one(rank, pack(RankMessage::kStop, number_));
}

// Pieces are claimed in order, so after a failure those that must be read before it are all under way.
void DistributedJob::claim(int rank) {
  Piece* piece = working_[rank] = claimed_ < pieces_.size() && !failed_ ? &pieces_[claimed_++] : nullptr;
  if (piece == nullptr) return;
  piece->rank = rank;
  if (rank != 0) team_.link_.send_one(rank, pack(RankMessage::kPiece, number_, piece->items));
}

void DistributedJob::finish(int rank, std::exception_ptr error) {
  failed_ = failed_ || error;
  working_[rank]->done = true;
  working_[rank]->error = std::move(error);
  claim(rank);
  changed_.notify_all();
}

void DistributedJob::work_here(const Work& work) {
  const auto give = [this](std::string result) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_.get_token(), [&] { return own_unread_ <= allowance_; });
    throw_if_stopped(stop_.get_token());
    own_unread_ += result.size();
    working_[0]->results.push_back(std::move(result));
    changed_.notify_all();
  };
  for (std::unique_lock lock(mutex_); working_[0] != nullptr && !stop_.stop_requested();) {
    const Range items = working_[0]->items;
    lock.unlock();
    std::exception_ptr error;
    try {
      work(items, {give, stop_.get_token()});
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    finish(0, std::move(error));
  }
}

void DistributedJob::receive(int from, RankMessage kind, std::string body) {
  if (kind == RankMessage::kFetch) return send_records(from, Unpacker(body));
  const std::lock_guard lock(mutex_);
  if (kind == RankMessage::kResult) {
    working_[from]->results.push_back(std::move(body));
    return changed_.notify_all();
  }
  const auto error = Unpacker(body).next<std::optional<std::string>>();
  if (!error) return finish(from, nullptr);
  finish(from, std::make_exception_ptr(
                   RankError(fmt::format("{} (rank {}, on {})", *error, from, team_.members()[from].host))));
}

// Ranks ask for the same records at about the same time, and then share one message.
void DistributedJob::send_records(int to, Unpacker request) {
  uint64_t id = 0;
  size_t first = 0, count = 0;
  try {
    request.take(id, first, count);
    std::shared_ptr<const std::string> message = being_sent_[{id, first}].lock();
    if (!message) {
      const Records& records = *shared_.at(id);
      const size_t size = records.record_size();
      std::string bytes = pack(RankMessage::kRecords, number_, id, first);
      bytes.reserve(bytes.size() + count * size);
      for (size_t i = 0; i < count; ++i) bytes.append(records.read_array<char>(first + i, 0, size).data(), size);
      being_sent_[{id, first}] = message = std::make_shared<const std::string>(std::move(bytes));
    }
    team_.link_.send(to, std::move(message));
  } catch (...) {
    const std::lock_guard lock(mutex_);
    store_error_ = std::current_exception();
    changed_.notify_all();
  }
}

DistributedJob::Piece* DistributedJob::readable() {
  const auto has_news = [](const Piece& piece) { return !piece.results.empty() || piece.error; };
  while (front_ < claimed_ && pieces_[front_].done && !has_news(pieces_[front_])) ++front_;
  const size_t end = order_ == Order::kAny ? claimed_ : std::min(claimed_, front_ + 1);
  const auto open = std::span(pieces_).subspan(front_, end - front_);
  const auto found = std::ranges::find_if(open, has_news);
  return found != open.end() ? &*found : nullptr;
}

std::optional<std::string> DistributedJob::next(const Poll& poll) {
  if (poll) poll();
  std::unique_lock lock(mutex_);
  Piece* piece = nullptr;
  await(changed_, lock, poll,
        [&] { return (piece = readable()) != nullptr || front_ == pieces_.size() || store_error_; });
  if (store_error_) std::rethrow_exception(store_error_);
  if (piece != nullptr) {
    if (piece->results.empty()) std::rethrow_exception(piece->error);
    std::string result = std::move(piece->results.front());
    piece->results.pop_front();
    if (piece->rank == 0) {
      own_unread_ -= result.size();
      changed_.notify_all();
    } else {
      team_.link_.send_one(piece->rank, pack(RankMessage::kRead, number_, result.size()));
    }
    return result;
  }
  lock.unlock();
  leave_team();
  return std::nullopt;
}

}  // namespace kindb
