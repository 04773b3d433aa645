#pragma once

#include "storage/file.h"

namespace kindb::storage {

// Throws StoreError unless LMDB's own pages in `file`, which the caller has locked, are consistent. They have no
// checksums and LMDB trusts them, so they are read here, with every offset checked. `poll` may throw.
void check_tree(const File& file, const std::string& name, const std::function<void()>& poll);

}  // namespace kindb::storage
