#include "engine/ranks/team.h"

#include "engine/ranks/distributed_job.h"

namespace kindb {

Team::Team(Link& link) : link_(link), members_(link.place().ranks) {
  link_.listen([this](int from, std::string message) { receive(from, std::move(message)); });
  std::unique_lock lock(mutex_);
  reported_.wait(lock, [&] { return present_ == size(); });
}

Team::~Team() {
  link_.listen(nullptr);
  for (int rank = 1; rank < std::ssize(members_); ++rank) link_.send_one(rank, pack(RankMessage::kDismiss, last_job_));
}

uint64_t Team::identity_of(const std::shared_ptr<const void>& object) {
  const std::lock_guard lock(mutex_);
  auto& [known, identity] = identities_[object.get()];
  if (known.expired()) {
    known = object;
    identity = ++last_identity_;
  }
  return identity;
}

void Team::receive(int from, std::string message) {
  Unpacker in(message);
  const auto kind = in.next<RankMessage>();
  const auto job = in.next<uint64_t>();
  const std::lock_guard lock(mutex_);
  if (kind == RankMessage::kHello) {
    in.take(members_[from].host, members_[from].command);
    ++present_;
    reported_.notify_all();
  } else if (current_ != nullptr && job == last_job_) {
    current_->receive(from, kind, std::move(message.erase(0, message.size() - in.rest().size())));
  }
}

}  // namespace kindb
