#include "sql/adapter/sqlite.h"

#include "engine/core/error.h"
#include "engine/ranks/link.h"
#include "sql/adapter/value.h"
#include "storage/error.h"

namespace kindb::sql {

static_assert(SqlError::kError == SQLITE_ERROR && SqlError::kBusy == SQLITE_BUSY &&
              SqlError::kInterrupt == SQLITE_INTERRUPT && SqlError::kCorrupt == SQLITE_CORRUPT_VTAB &&
              SqlError::kConstraint == SQLITE_CONSTRAINT);

Failure current_failure() noexcept {
  const auto with = [](int code, const std::exception& error) {
    return Failure{code, sqlite3_mprintf("%s", error.what())};
  };
  try {
    throw;
  } catch (const SqlError& error) {
    return with(error.code(), error);
  } catch (const storage::StoreError& error) {
    using Kind = storage::StoreError::Kind;
    return with(error.kind() == Kind::kDamaged    ? SQLITE_CORRUPT_VTAB
                : error.kind() == Kind::kFull     ? SQLITE_FULL
                : error.kind() == Kind::kReadOnly ? SQLITE_READONLY
                                                  : SQLITE_ERROR,
                error);
  } catch (const Cancelled& error) {
    return with(SQLITE_INTERRUPT, error);
  } catch (const RankError& error) {
    return with(SQLITE_IOERR, error);
  } catch (const std::bad_alloc&) {
    return {SQLITE_NOMEM, nullptr};
  } catch (const std::exception& error) {
    return with(SQLITE_ERROR, error);
  } catch (...) {
    return {SQLITE_INTERNAL, nullptr};
  }
}

void check(sqlite3* db, int status) {
  if (status != SQLITE_OK) throw SqlError(status, sqlite3_errmsg(db));
}

}  // namespace kindb::sql
