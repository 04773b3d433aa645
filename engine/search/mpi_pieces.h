// What searches and exports share: sending sketches, and searching for some of a request's queries.
#pragma once

#include "engine/ranks/job.h"
#include "engine/search/search.h"

namespace kindb {

void put_rows(JobWriter& writer, const RowSet& rows);
[[nodiscard]] std::shared_ptr<const RowSet> next_rows(JobReader& reader);

// Ranges of queries for the settings' team. Fewer than two if they are too few to share.
[[nodiscard]] std::vector<Range> pieces_of_queries(const SearchRequest& request, const Settings& settings);

// Searches one request a piece at a time, planning once and keeping its device's buffers.
class PieceSearch {
 public:
  explicit PieceSearch(Runtime& runtime) : runtime_(runtime) {}

  // Visits the tiles of these queries, each with the work that it took. Every call must give the same request.
  void run(const SearchRequest& request, Range queries, const Poll& poll,
           const std::function<void(const Tile&, const SearchStats&)>& visit);

 private:
  Runtime& runtime_;
  std::unique_ptr<Search> idle_;
};

}  // namespace kindb
