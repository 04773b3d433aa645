#pragma once

#include "engine/search/tile_queue.h"

namespace kindb {

// A running search. It yields tiles in query order and computes the next while the caller reads the last. The results
// are the same on every device and route and under every limit. Not thread-safe.
class Search {
 public:
  // Throws InputError if the queries' and references' parameters differ. Borrows the runtime. With `queries`, it
  // yields only their tiles, but plans for the whole request.
  Search(Runtime& runtime, SearchRequest request, std::optional<Range> queries = std::nullopt);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  // The next tile, valid until the next call, or null after the last. Its hits may be taken.
  Tile* next(const Poll& poll = {});

  // Goes on to other queries, at least one, with the same plan and devices. Only after next() has given null.
  void resume(Range queries);

  // Of the tiles returned so far.
  [[nodiscard]] const SearchStats& stats() const { return stats_; }

 private:
  // Plans for the unread queries, at first and again if a GPU fails.
  void start();
  std::vector<TileQueue::Device> choose_devices();

  Runtime& runtime_;
  SearchRequest request_;
  std::stop_source stop_;
  SearchStats stats_;
  Range unread_;
  // The task that plans and computes the first tile has the rest to itself until it ends.
  std::future<void> starting_;
  std::optional<Workload> workload_;
  std::vector<int> gpus_;
  std::optional<TileQueue> queue_;
};

// How long the CPU would take.
[[nodiscard]] double estimated_seconds(const Runtime& runtime, const SearchRequest& request);

// Calls `visit` with each tile, on the calling thread.
SearchStats for_each_tile(Runtime& runtime, SearchRequest request, const std::function<void(const Tile&)>& visit,
                          const Poll& poll = {});

}  // namespace kindb
