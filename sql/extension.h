#pragma once

#include "sql/connection/registry.h"

namespace kindb::sql {

// Adds kindb's tables and functions to a connection, once. Throws SqlError.
Registry register_everything(Database db);

}  // namespace kindb::sql
