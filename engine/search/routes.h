#pragma once

#include "engine/search/backend.h"
#include "engine/search/costs.h"

namespace kindb {

struct RouteWork {
  uint64_t pairs_scanned = 0;
  bool walked = false;
};

// Gives `builder` every pair of `queries` that can be a hit, each once. By index, a query is scanned against its own
// family and against blocks that are not worth walking, and looked up for the rest.
RouteWork run_route(Runtime& runtime, const SearchRequest& request, const Workload& workload, bool by_index,
                    Range queries, TileBuilder& builder, const std::stop_token& stop);

}  // namespace kindb
