// Counts and lists, as messages give them.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kindb {

// "1 file", "2 files".
[[nodiscard]] std::string counted(size_t count, std::string_view thing);

// The first few between commas, and the number of the rest.
[[nodiscard]] std::string some_of(std::span<const std::string> names, size_t most_shown = 3);

}  // namespace kindb
