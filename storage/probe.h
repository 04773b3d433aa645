#pragma once

#include <functional>
#include <optional>
#include <string>

namespace kindb::storage {

// What is wrong with LMDB's own pages in the store at `path`, if anything. Reading damaged ones can crash, so a child
// process does it. `waiting` is called meanwhile, and may throw.
[[nodiscard]] std::optional<std::string> probe_tree(const std::string& path, const std::function<void()>& waiting);

}  // namespace kindb::storage
