// A job that ranks share is a list of items, such as files or queries, and the work to do on any range of them.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "engine/ranks/packing.h"
#include "engine/runtime/runtime.h"
#include "engine/search/criteria.h"
#include "engine/search/records.h"

namespace kindb {

// Where the results of a piece go.
struct Outlet {
  // Thread-safe. Waits while too many of this rank's parts are unread, and throws Cancelled if the job is stopped.
  std::function<void(std::string part)> give;
  std::stop_token stop;

  [[nodiscard]] Poll poll() const {
    return [this] { throw_if_stopped(stop); };
  }
};

using Work = std::function<void(Range items, const Outlet& outlet)>;

enum class JobKind : uint8_t { kSketch, kSearch, kExport, kScreen, kNeighbours };

// Rank 0's description of a job, from which a worker makes the same Work.
class Brief : public Packer {
 public:
  Brief(Team& team, JobKind kind) : team(team) { put(kind); }

  // Names an immutable object, so that a worker which has it from the last job keeps it.
  uint64_t put_identity(const std::shared_ptr<const void>& object);
  // A worker fetches these as it first reads them, so only rank 0 opens the store.
  void put_records(const std::shared_ptr<const Records>& records, size_t count);

  Team& team;
  std::map<uint64_t, std::shared_ptr<const Records>> shared;
};

// A Brief as a worker reads it.
class Briefing : public Unpacker {
 public:
  using Kept = std::map<uint64_t, std::weak_ptr<const void>>;
  // Waits for the records from `first` that fill `out`. With no `out`, it only sends for them.
  using Fetch = std::function<void(uint64_t id, size_t first, size_t count, std::span<std::byte> out)>;

  Briefing(std::string_view brief, Kept& kept, Fetch fetch) : Unpacker(brief), kept_(kept), fetch_(std::move(fetch)) {}

  // The object that rank 0 gave this identity: an earlier copy if one still lives, or else `fresh`.
  template <class T>
  [[nodiscard]] std::shared_ptr<const T> identify(uint64_t identity, std::shared_ptr<const T> fresh) {
    if (const auto earlier = kept_[identity].lock()) return std::static_pointer_cast<const T>(earlier);
    kept_[identity] = fresh;
    return fresh;
  }
  [[nodiscard]] std::shared_ptr<const Records> next_records();

 private:
  Kept& kept_;
  Fetch fetch_;
};

// One for each JobKind, beside the code that writes its brief.
[[nodiscard]] Work sketch_work(Runtime& runtime, Briefing& briefing);
[[nodiscard]] Work search_work(Runtime& runtime, Briefing& briefing);
[[nodiscard]] Work export_work(Runtime& runtime, Briefing& briefing);
[[nodiscard]] Work screen_work(Runtime& runtime, Briefing& briefing);
[[nodiscard]] Work neighbours_work(Runtime& runtime, Briefing& briefing);

// The size of a file that other ranks can open too. Nothing for a pipe, or for a name such as /dev/stdin.
[[nodiscard]] std::optional<uint64_t> shareable_size(const std::string& path);
// Throws RankError unless this rank sees a file of the size that rank 0 saw.
void require_shared(const std::string& path, uint64_t size);

}  // namespace kindb
