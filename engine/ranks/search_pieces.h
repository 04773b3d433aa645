// What searches and exports share: sending sketches, and searching for some of a request's queries.
#pragma once

#include "engine/ranks/work.h"
#include "engine/search/search.h"

namespace kindb {

void put_rows(Brief& brief, const RowSet& rows);
[[nodiscard]] std::shared_ptr<const RowSet> next_rows(Briefing& briefing);

// Ranges of queries for the settings' team. Fewer than two if they are too few to share.
[[nodiscard]] std::vector<Range> pieces_of_queries(const SearchRequest& request, const Settings& settings);

// Visits the tiles of these queries, numbered as in the whole request, each with the work that it took.
void search_piece(Runtime& runtime, const SearchRequest& whole, Range queries, const Poll& poll,
                  const std::function<void(const Tile&, const SearchStats&)>& visit);

}  // namespace kindb
