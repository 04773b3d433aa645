#include "engine/core/words.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace kindb {

std::string counted(size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string some_of(std::span<const std::string> names, size_t most_shown) {
  const auto shown = names.first(std::min(names.size(), most_shown));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     shown.size() < names.size() ? fmt::format(" and {} more", names.size() - shown.size()) : "");
}

}  // namespace kindb
