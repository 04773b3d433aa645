#pragma once

#include <string_view>

#include "engine/search/backend.h"
#include "engine/search/costs.h"

namespace kindb {

struct SearchStats {
  int gpu = -1;  // its number, or -1 for the CPU
  bool scanned = false;
  bool walked = false;
  uint64_t pairs_compared = 0;

  SearchStats& operator+=(const SearchStats& other);
  // "scan", "index" or "mixed".
  [[nodiscard]] std::string_view route() const { return !walked ? "scan" : scanned ? "mixed" : "index"; }
};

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

  // Goes on to other queries, at least one, with the same plan and device. Only after next() has given null.
  void resume(Range queries);

  // Of the tiles returned so far.
  [[nodiscard]] const SearchStats& stats() const { return stats_; }

 private:
  struct Computed {
    Tile tile;
    SearchStats stats;
  };
  void plan();
  [[nodiscard]] uint32_t batch_size() const;
  Computed compute_next();
  Computed compute(Range queries);

  Runtime& runtime_;
  SearchRequest request_;
  std::stop_source stop_;
  // Only the one task in flight uses these.
  std::optional<Workload> workload_;
  std::unique_ptr<Backend> backend_;
  bool by_index_ = false;
  SearchStats running_;
  uint32_t next_query_ = 0;
  uint32_t end_query_ = 0;
  size_t wanted_queries_ = 0;

  Tile current_;
  SearchStats stats_;
  std::future<Computed> ahead_;
};

// How long the CPU would take.
[[nodiscard]] double estimated_seconds(const Runtime& runtime, const SearchRequest& request);

// Calls `visit` with each tile, on the calling thread.
SearchStats for_each_tile(Runtime& runtime, SearchRequest request, const std::function<void(const Tile&)>& visit,
                          const Poll& poll = {});

}  // namespace kindb
