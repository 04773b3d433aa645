// All that the engine needs of MPI.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace kindb {

// A rank cannot do its work. It is no InputError, which --keep-going would take for one bad file.
class RankError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Where a process stands among those that a launcher started together.
struct RankPlace {
  int rank = 0;
  int ranks = 1;
  int rank_on_node = 0;
  int ranks_on_node = 1;
  int ranks_on_cores = 1;  // that may run on this one's cores, itself included
};

// Carries messages of any size between rank 0 and each other rank, in order. Thread-safe. Destroying it waits until
// the other end has been destroyed too. If a process dies, the launcher ends the rest.
class Link {
 public:
  using Receiver = std::function<void(int from, std::string&& message)>;

  virtual ~Link() = default;

  [[nodiscard]] virtual RankPlace place() const = 0;
  // Messages wait for the first receiver, which is called on the link's own thread and must not throw. A null one
  // drops them. The last receiver is not running once this returns.
  virtual void listen(Receiver receiver) = 0;
  // Never waits. Several ranks may be sent one message.
  virtual void send(int to, std::shared_ptr<const std::string> message) = 0;

  void send_one(int to, std::string message) { send(to, std::make_shared<const std::string>(std::move(message))); }
};

}  // namespace kindb
