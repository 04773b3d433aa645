#pragma once

#include <string>

#include "shell/session/session.h"

namespace kindb::shell {

// Reads a table of CheckM, CheckM2 or dRep into a temporary table of name, completeness and contamination, and returns
// that table's name. Throws InputError if the file has no such columns, or a value that is no number.
[[nodiscard]] std::string load_quality(Session& session, const std::string& path);

}  // namespace kindb::shell
