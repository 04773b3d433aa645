// Rank 0 owns the catalogue and runs a job as a single process does, but for the engine's work. That is cut into
// pieces, which every rank, rank 0 too, claims from one counter; and their results come back to be read in order.
#pragma once

#include <condition_variable>
#include <mutex>

#include "engine/ranks/job.h"
#include "engine/ranks/link.h"

namespace kindb {

class DistributedJob;

// The other ranks, as rank 0 sees them. They work on one DistributedJob at a time. Thread-safe. Borrows the link.
class Team {
 public:
  // Waits for every worker to report.
  explicit Team(Link& link);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  // Dismisses the workers.
  ~Team();

  struct Member {
    std::string host;
    std::string command;
  };
  // By rank; rank 0's is blank.
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] size_t size() const { return members_.size(); }

  // The same for as long as the object lives, and never another's.
  [[nodiscard]] uint64_t identity_of(const std::shared_ptr<const void>& object);

 private:
  friend class DistributedJob;
  void receive(int from, std::string message);

  Link& link_;
  std::mutex mutex_;
  std::condition_variable reported_;
  std::vector<Member> members_;
  size_t present_ = 1;
  std::map<const void*, std::pair<std::weak_ptr<const void>, uint64_t>> identities_;
  uint64_t last_identity_ = 0;
  uint64_t last_job_ = 0;
  DistributedJob* current_ = nullptr;
};

// A worker's whole life: it works for rank 0's Team until it is dismissed. `runtime` is called for each job, and what
// it throws is that job's error.
void serve_team(Link& link, const std::string& command, std::span<const JobKind> kinds,
                const std::function<Runtime&()>& runtime);

}  // namespace kindb
