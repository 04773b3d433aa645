#pragma once

#include <deque>
#include <thread>

#include "engine/ranks/protocol.h"
#include "engine/ranks/team.h"
#include "engine/runtime/pieces.h"

namespace kindb {

// One job running on every rank of a team. One thread reads it. Destroying it stops the job.
class DistributedJob {
 public:
  enum class Order : uint8_t { kByPiece, kAny };

  // Null if there is only one piece or the team is busy; the caller then does the job alone. `own` is rank 0's Work.
  static std::unique_ptr<DistributedJob> start(const Settings& settings, std::span<const Range> pieces,
                                               JobWriter description, Work own, Order order = Order::kByPiece);
  DistributedJob(const DistributedJob&) = delete;
  DistributedJob& operator=(const DistributedJob&) = delete;
  ~DistributedJob();

  // The next result, or nothing after the last. Throws a piece's error after that piece's results.
  std::optional<std::string> next(const Poll& poll);

 private:
  friend class Team;
  struct Piece {
    Range items;
    int rank = 0;
    std::deque<std::string> results;
    bool done = false;
    std::exception_ptr error;
  };

  DistributedJob(Team& team, size_t allowance, Order order) : team_(team), allowance_(allowance), order_(order) {}
  void leave_team();
  void work_here(const Work& work);
  void receive(int from, RankMessage kind, std::string body);
  void send_records(int to, Unpacker request);
  // These need the lock.
  void claim(int rank);
  void finish(int rank, std::exception_ptr error);
  Piece* readable();

  Team& team_;
  size_t allowance_;  // the bytes of one rank's results that may wait to be read
  Order order_;
  uint64_t number_ = 0;
  std::map<uint64_t, std::shared_ptr<const Records>> shared_;
  std::map<std::pair<uint64_t, size_t>, std::weak_ptr<const std::string>> being_sent_;  // by id and first record

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Piece> pieces_;
  std::vector<Piece*> working_;  // by rank
  size_t claimed_ = 0;
  size_t front_ = 0;
  size_t own_unread_ = 0;
  bool failed_ = false;
  std::exception_ptr store_error_;
  std::stop_source stop_;
  std::thread own_thread_;
};

}  // namespace kindb
