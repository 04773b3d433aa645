// mpirun -n 8 kindb pairs refs.kindb
#pragma once

#include "engine/ranks/team.h"
#include "shell/session/session.h"

namespace kindb::shell {

// This process among those that a launcher started. Rank 0 runs the command, and the others work for it.
class Ranks {
 public:
  // Returns true at once in a single process, and on rank 0. Other ranks work until rank 0's Ranks is destroyed, and
  // then return false. Throws InputError if the processes cannot work as one.
  [[nodiscard]] bool join(const std::vector<std::string>& words);

  // Applies the options to the session. Threads, memory and GPU default to this rank's share of its node.
  void apply(Session& session, SessionOptions options) const;

 private:
  std::unique_ptr<Link> link_;
  std::unique_ptr<Team> team_;
};

}  // namespace kindb::shell
