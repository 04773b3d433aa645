#pragma once

#include <variant>

#include "sql/connection/registry.h"

namespace kindb::sql {

using Cell = std::variant<std::monostate, int64_t, double, std::string>;
using Listing = std::vector<std::vector<Cell>>;

// The cursors of a table function whose rows are few enough to be made at once. A join does not make them again
// unless the arguments change.
[[nodiscard]] std::function<std::unique_ptr<Cursor>()> listing_cursor(const std::function<Listing(const Call&)>& list);

}  // namespace kindb::sql
