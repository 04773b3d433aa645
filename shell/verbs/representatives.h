// `cluster --representatives DIR`: a folder of links to the chosen genomes' files.
#pragma once

#include <string>
#include <vector>

#include "shell/session/session.h"

namespace kindb::shell {

// Throws InputError if `folder` holds anything, since files from an earlier run would pass for representatives.
void require_empty_folder(const std::string& folder);

// Makes a symbolic link for each of these genomes of `table`, named after it. Throws InputError, and makes none, unless
// each genome has a file of its own that still gives its sketch.
void link_representatives(Session& session, const std::string& table, const std::vector<std::string>& names,
                          const std::string& folder);

}  // namespace kindb::shell
