// SQLite tells a dropped table nothing more, though ROLLBACK TO can bring it back. The stand-in is an empty table that
// hears of the transaction's end in its place.
#pragma once

#include "sql/connection/connection.h"

namespace kindb::sql {

void register_stand_in(const std::shared_ptr<Connection>& connection);
// For the rest of this transaction. It counts as a write to the main database.
void engage_stand_in(Database db);

}  // namespace kindb::sql
