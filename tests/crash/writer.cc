// kindb_crash_writer CATALOGUE CALLS MICROSECONDS
//
// Commits and compacts, printing each commit's number, until it kills itself: just before the CALLSth system call that
// changes a file, or after MICROSECONDS, whichever is not 0.
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "sql/adapter/database.h"
#include "sql/kindb.h"
#include "tests/crash/steps.h"

namespace {

std::atomic<long> calls_left;

template <class... Arguments>
long call_or_die(long number, Arguments... arguments) {
  if (--calls_left == 0) kill(getpid(), SIGKILL);
  return syscall(number, arguments...);
}

void commit_step(const kindb::sql::Database& db) {
  using namespace kindb::test;
  db.execute("BEGIN IMMEDIATE; UPDATE progress SET step = step + 1");
  const int64_t step = db.value("SELECT step FROM progress").integer();
  kindb::sql::Statement insert = db.prepare("INSERT INTO refs(id, name, sketch) VALUES (?1, ?1, ?2)");
  for (int64_t row = 0; row < rows_of_step(step); ++row)
    insert.with(id_of(step, row), kindb::sql::Bytes(to_blob(sketch_with_id(id_of(step, row))))).step();
  db.value("DELETE FROM refs WHERE id < ? OR (id / 1000 = ? AND id % 2 = 1)", id_of(step - kStepsKept + 1, 0),
           step - 2);
  db.execute("COMMIT");
  fmt::print("{}\n", step);
  static_cast<void>(std::fflush(stdout));
  if (step % 3 == 0) db.execute("SELECT kindb_compact()");
}

}  // namespace

// These take the C library's place for SQLite, LMDB and kindb alike.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
ssize_t pwrite(int file, const void* bytes, size_t count, off_t at) {
  return call_or_die(SYS_pwrite64, file, bytes, count, at);
}
ssize_t pwrite64(int file, const void* bytes, size_t count, off_t at) { return pwrite(file, bytes, count, at); }
ssize_t writev(int file, const iovec* pieces, int count) { return call_or_die(SYS_writev, file, pieces, count); }
int fsync(int file) { return static_cast<int>(call_or_die(SYS_fsync, file)); }
int fdatasync(int file) { return static_cast<int>(call_or_die(SYS_fdatasync, file)); }
int ftruncate(int file, off_t size) { return static_cast<int>(call_or_die(SYS_ftruncate, file, size)); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  calls_left = std::stol(argv[2]);
  if (const std::chrono::microseconds delay(std::stol(argv[3])); delay.count() != 0) {
    std::thread([delay] {
      std::this_thread::sleep_for(delay);
      kill(getpid(), SIGKILL);
    }).detach();
  }
  const auto db = kindb::sql::Database::open(argv[1], /*create=*/false);
  kindb_register(db->raw());
  sqlite3_busy_timeout(db->raw(), 60000);
  for (;;) commit_step(*db);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
