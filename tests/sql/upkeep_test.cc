// Merging, reuse of space, compaction, backups and permissions.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;

class Upkeep : public testing::Test {
 protected:
  [[nodiscard]] int64_t info(std::string_view property) const {
    return db_.number(fmt::format("SELECT value FROM kindb_info WHERE property = '{}'", property));
  }

  // Runs `body` in a child process, which passes if it returns true.
  static bool in_child(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) _exit(error_of([&] { _exit(body() ? 0 : 1); }).empty() ? 0 : 2);
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb";
  Db db_{path_};
};

TEST_F(Upkeep, SingleRowCommitsMergeIntoFewSegments) {
  db_.fill("bulk", 600);
  db_.exec("CREATE VIRTUAL TABLE grown USING genomes(like=bulk)");
  for (int id = 1; id <= 600; ++id) db_.exec(fmt::format("INSERT INTO grown SELECT * FROM bulk WHERE id = {}", id));
  EXPECT_LE(db_.number("SELECT value FROM kindb_info WHERE object = 'grown' AND property = 'segments'"), 6);
  EXPECT_EQ(digest(db_, "grown"), digest(db_, "bulk"));
}

TEST_F(Upkeep, TheStoreStaysProportionalUnderSteadyInsertAndDelete) {
  db_.fill("refs", 3000);
  const int64_t fresh = info("bytes");
  for (int round = 0; round < 100; ++round) {
    db_.insert("refs", awkward_sketches(300, kSmall, round), fmt::format("r{}_", round));
    db_.exec("DELETE FROM refs WHERE id IN (SELECT id FROM refs ORDER BY id * 7919 % 1000, id LIMIT 300)");
  }
  EXPECT_LT(info("bytes"), 5 * fresh);
}

TEST_F(Upkeep, RebuildingATableInOneTransactionReusesItsSpace) {
  db_.fill("refs", 3000);
  const int64_t fresh = info("bytes");
  for (int round = 0; round < 10; ++round) {
    db_.exec("BEGIN; DROP TABLE refs");
    db_.fill("refs", 3000);
    db_.exec("COMMIT");
  }
  EXPECT_LT(info("bytes"), 5 * fresh);
}

TEST_F(Upkeep, ReplacingOrUndoingOneRowManyTimesWritesOneSegment) {
  db_.fill("refs", 1);
  db_.exec("BEGIN");
  for (int round = 0; round < 100; ++round)
    db_.exec("SAVEPOINT s; INSERT INTO refs(name, sketch) SELECT 'x', sketch FROM refs; ROLLBACK TO s; RELEASE s");
  for (int round = 0; round < 100; ++round)
    db_.exec("INSERT OR REPLACE INTO refs(name, sketch) SELECT 'x', sketch FROM refs WHERE id = 1");
  db_.exec("DELETE FROM refs WHERE name = 'x'; COMMIT");
  EXPECT_LT(info("bytes"), 200000);
  db_.exec("SELECT kindb_compact()");
  EXPECT_EQ(info("segments") + info("rows"), 2);
}

TEST_F(Upkeep, CompactingFreesDeadSpaceAndIntoShrinks) {
  db_.fill("refs", 4000);
  db_.fill("dropped", 2000);
  db_.exec("BEGIN; DROP TABLE dropped; DELETE FROM refs WHERE id % 4 != 0; COMMIT");
  const std::string expected = digest(db_, "refs"), store = read_file(path_ + "-store");
  EXPECT_LT(db_.number(fmt::format("SELECT kindb_compact('{}')", scratch_ / "small.kindb")), info("bytes") / 5);
  EXPECT_TRUE(read_file(path_ + "-store") == store);
  EXPECT_EQ(digest(Db(scratch_ / "small.kindb"), "refs"), expected);
  EXPECT_THAT(Db(scratch_ / "small.kindb").rows("SELECT * FROM kindb_check"), IsEmpty());
  EXPECT_GT(db_.number("SELECT kindb_compact()"), 6000 * 512);
  EXPECT_EQ(info("dead_bytes") + info("dead_rows"), 0);
  EXPECT_EQ(digest(db_, "refs"), expected);
}

TEST_F(Upkeep, CompactingRefusesToRunWhereItWouldBeUnsafe) {
  db_.fill("refs", 3);
  EXPECT_THAT(db_.error("SELECT kindb_compact() FROM refs"), HasSubstr("must run alone"));
  EXPECT_THAT(db_.error("BEGIN; SELECT kindb_compact()"), HasSubstr("must run alone"));
  EXPECT_THAT(db_.error("COMMIT; PRAGMA synchronous = OFF; SELECT kindb_compact()"), HasSubstr("synchronous=OFF"));
}

TEST_F(Upkeep, AWalReaderKeepsItsSnapshotThroughDeletesAndCompaction) {
  db_.exec("PRAGMA journal_mode = WAL");
  db_.fill("refs", 3000);
  const std::string expected = digest(db_, "refs");
  const Db reader(path_);
  reader.exec("BEGIN; SELECT count(*) FROM refs");
  db_.exec("DELETE FROM refs");
  EXPECT_EQ(db_.number("SELECT kindb_compact()"), 0);
  EXPECT_THAT(db_.rows("SELECT * FROM kindb_warnings").back(), HasSubstr("older snapshot"));
  db_.insert("refs", awkward_sketches(3000, kSmall, 2));
  EXPECT_EQ(digest(reader, "refs"), expected);
  reader.exec("COMMIT");
  EXPECT_GT(db_.number("SELECT kindb_compact()"), 0);
  EXPECT_EQ(digest(reader, "refs"), digest(db_, "refs"));
}

TEST_F(Upkeep, ABackupHasOnlyCommittedRowsIsIndependentAndOverwritesNothing) {
  fs::permissions(path_, fs::perms(0660));
  db_.fill("refs", 700);
  const std::string expected = digest(db_, "refs"), copy = scratch_ / "copy.kindb",
                    backup = fmt::format("SELECT kindb_backup('{}')", copy);
  db_.exec("BEGIN; DELETE FROM refs");
  EXPECT_THAT(db_.error(backup), HasSubstr("commit or roll back"));
  Db(path_).exec(backup);
  db_.exec("COMMIT; SELECT kindb_compact()");
  EXPECT_THAT(db_.error(backup), HasSubstr("already exists"));
  EXPECT_EQ(digest(Db(copy), "refs"), expected);
  for (const std::string& file : {path_ + "-store", copy, copy + "-store"})
    EXPECT_EQ(fs::status(file).permissions(), fs::perms(0660)) << file;
}

TEST_F(Upkeep, ALinkToTheCatalogueFindsItsStore) {
  db_.fill("refs", 10);
  fs::create_symlink(path_, scratch_ / "link.kindb");
  EXPECT_EQ(digest(Db(scratch_ / "link.kindb"), "refs"), digest(db_, "refs"));
}

TEST_F(Upkeep, AReadOnlyUserInAReadOnlyDirectoryCanSearchAndCheck) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no threads after fork";
#endif
  db_.fill("refs", 700);
  const std::string expected = digest(Db(path_), "refs");
  for (const std::string& file : {path_, path_ + "-store", scratch_ / "."}) fs::permissions(file, fs::perms(0555));
  EXPECT_TRUE(in_child([&] {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    const Db reader(path_);
    return digest(reader, "refs") == expected && reader.rows("SELECT * FROM kindb_check").empty() &&
           reader.error("DELETE FROM refs").find("readonly") != std::string::npos;
  }));
}

TEST_F(Upkeep, AFullDiskIsNamedLosesNothingAndPasses) {
  db_.fill("refs", 100);
  const std::string expected = digest(db_, "refs");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{1 << 20, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error = error_of([&] { db_.insert("refs", awkward_sketches(3000, kSmall, 2), "new"); });
  setrlimit(RLIMIT_FSIZE, &limit);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_THAT(error, HasSubstr("x.kindb-store: the disk or quota is full; free some space"));
  EXPECT_EQ(digest(db_, "refs"), expected);
  db_.insert("refs", awkward_sketches(3000, kSmall, 2), "new");
  EXPECT_THAT(db_.rows("SELECT * FROM kindb_check"), IsEmpty());
}

}  // namespace
}  // namespace kindb::test
