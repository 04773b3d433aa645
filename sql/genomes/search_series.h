#pragma once

#include "engine/search/mpi_job.h"
#include "sql/connection/connection.h"

namespace kindb::sql {

// The searches of one job, run one after another, interruptible, and reported together in kindb_last_run.
class SearchSeries {
 public:
  explicit SearchSeries(Connection& connection);

  void start(SearchRequest request);
  // See Search::next.
  Tile* next();

  // Runs a search to its end.
  void operator()(SearchRequest request, const std::function<void(const Tile&)>& visit);

 private:
  void report(const SearchStats& stats);

  Connection& connection_;
  std::shared_ptr<Runtime> runtime_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  SearchStats earlier_;
  std::optional<DistributedSearch> search_;
};

}  // namespace kindb::sql
