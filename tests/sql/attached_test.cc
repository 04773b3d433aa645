// Attached, temporary and shared databases.
#include <sqlite3.h>

#include "sql/kindb.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Two catalogues with the same tables and views, and different rows.
class Attached : public testing::Test {
 protected:
  Attached() {
    fill(db_, 5, "CASSF");
    fill(Db(path_), 8, "CAWSVGGF");
    db_.exec(fmt::format("ATTACH '{}' AS far", path_));
  }

  static void fill(const Db& db, size_t genomes, std::string_view cdr3) {
    db.fill("genomes", genomes, genomes);
    db.exec(fmt::format(
        "CREATE VIRTUAL TABLE tcr USING receptors; INSERT INTO tcr(cdr3) VALUES ('{0}');"
        "CREATE VIRTUAL TABLE options USING genomes(buckets={1}); CREATE TABLE chosen AS SELECT {2} AS id;"
        "CREATE VIEW pairs AS SELECT count(*) FROM genome_pairs('genomes', 0);"
        "CREATE VIEW \"by \"\"name\" AS SELECT count(*) FROM genome_pairs('main.genomes', 0);"
        "CREATE VIEW nested AS SELECT * FROM /* (far.) */ [Pairs];"
        "CREATE VIEW computed AS SELECT count(*) FROM genome_clusters WHERE collection = 'geno' || 'mes' AND min_ani = "
        "1;"
        "CREATE VIEW subset AS SELECT DISTINCT ref_id FROM genome_neighbors('genomes') WHERE among = 'chosen' AND "
        "min_matches = 0;"
        "CREATE VIEW cdr3s AS SELECT cdr3 FROM receptor_clusters('tcr', 1);"
        "CREATE VIEW scalar AS SELECT length(sketch('ACGT', 'options'));"
        "CREATE TABLE log(n); CREATE TRIGGER logging AFTER UPDATE ON chosen BEGIN INSERT INTO log SELECT count(*) FROM "
        "genome_pairs('genomes', 0); END",
        cdr3, 1 << (genomes + 4), genomes));
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "far.kindb";
  Db db_;
};

TEST_F(Attached, AViewAnswersFromItsOwnDatabase) {
  for (const std::string view : {"pairs", "`by \"name`", "nested", "computed", "subset", "cdr3s", "scalar"}) {
    const Rows own = Db(path_).rows("SELECT * FROM " + view);
    EXPECT_EQ(db_.rows("SELECT * FROM far." + view), own) << view;
    EXPECT_NE(db_.rows("SELECT * FROM " + view), own) << view;
  }
  db_.exec("CREATE TEMP VIEW through AS SELECT * FROM far.pairs; DROP VIEW main.nested");
  EXPECT_EQ(db_.number("SELECT * FROM through"), 28);
  for (const char* from :
       {"nested", "(SELECT 1 WHERE 1) a, nested", "(SELECT 1) a JOIN (SELECT 2) b ON 1, (far.nested)"})
    EXPECT_EQ(db_.number(fmt::format("SELECT nested.* FROM {}", from)), 28) << from;
  EXPECT_EQ(db_.number("SELECT 28 IN far.pairs"), 1);
}

TEST_F(Attached, ATriggerThatAForeignKeyFiresNeverAnswersFromAnotherDatabase) {
  db_.exec(
      "PRAGMA foreign_keys = ON; CREATE TABLE far.parent(id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);"
      "CREATE TABLE far.child(id REFERENCES parent ON DELETE CASCADE); INSERT INTO child VALUES (1);"
      "CREATE TRIGGER far.gone AFTER DELETE ON child BEGIN INSERT INTO log SELECT * FROM pairs; END");
  EXPECT_THAT(db_.error("DELETE FROM parent"), HasSubstr("not clear which database's genomes"));
  db_.exec("ALTER TABLE main.genomes RENAME TO others; DELETE FROM parent");
  EXPECT_THAT(db_.rows("SELECT * FROM far.log"), ElementsAre("28"));
}

TEST_F(Attached, AScalarFunctionFindsItsTableAnewInEachRunOfAStatement) {
  sql::Statement lengths = db_->prepare("SELECT min(length(sketch(iif(id, 'ACGT', 'A'), 'options'))) FROM genomes");
  const auto length = [&] { return lengths.with().step() ? lengths[0].integer() : 0; };
  const int64_t in_main = length();
  lengths.reset();
  db_.exec("DROP TABLE options");
  EXPECT_GT(length(), in_main);
}

TEST_F(Attached, ATriggerAnswersFromItsOwnDatabase) {
  db_.exec("UPDATE far.chosen SET id = 1; UPDATE chosen SET id = 1");
  EXPECT_THAT(db_.rows("SELECT n FROM far.log UNION ALL SELECT n FROM log"), ElementsAre("28", "10"));
}

TEST_F(Attached, AStatementsOwnCallIsLookedUpAsUsual) {
  EXPECT_EQ(db_.number("SELECT count(*) FROM genome_pairs('genomes', 0) JOIN far.chosen"), 10);
  EXPECT_EQ(db_.number("SELECT count(*) FROM genome_pairs('far.genomes', 0)"), 28);
  db_.exec("DROP VIEW main.nested");
  EXPECT_EQ(db_.number("SELECT 1, count(*) AS nested FROM genome_pairs('genomes', 0) ORDER BY 1, nested"), 1);
  sql::Statement waiting = db_->prepare("SELECT * FROM far.pairs");
  ASSERT_TRUE(waiting.step());
  EXPECT_EQ(db_.number("SELECT count(*) FROM genome_pairs('genomes', 0)"), 10);
}

TEST_F(Attached, ATemporaryTableDoesNotTakeTheTableOfAStoredView) {
  db_.fill("temp.genomes", 3);
  EXPECT_EQ(db_.number("SELECT * FROM pairs"), 10);
  EXPECT_EQ(db_.number("SELECT count(*) FROM genome_pairs('genomes', 0)"), 3);
}

TEST_F(Attached, AViewFailsIfItsTableIsGoneOrTheCallerCannotBeKnown) {
  EXPECT_THAT(db_.error("SELECT * FROM far.pairs, pairs"), HasSubstr("not clear which database's genomes"));
  EXPECT_THAT(db_.error("DROP TABLE far.genomes; SELECT * FROM far.pairs"), HasSubstr("no such table: genomes"));
}

TEST_F(Attached, TheWriteAfterADropSweepsAndChecksTheStore) {
  db_.fill("far.large", 3000);
  db_.exec("DROP TABLE far.large; INSERT INTO far.tcr(cdr3) VALUES ('CASF')");
  EXPECT_LT(db_.number("SELECT value FROM kindb_info('far') WHERE property = 'dead_bytes'"), 100000);
  db_.exec("DROP TABLE far.options");
  std::filesystem::remove(path_ + "-store");
  EXPECT_THAT(db_.error("INSERT INTO far.tcr(cdr3) VALUES ('CASF')"), HasSubstr("store is missing"));
}

TEST_F(Attached, ADropThatIsUndoneIsNotSwept) {
  for (const std::string schema : {"main", "far"}) {
    db_.fill(schema + ".large", 2500);
    db_.exec(fmt::format("BEGIN; DROP TABLE {0}.large; INSERT INTO {0}.tcr(cdr3) VALUES ('CASF'); ROLLBACK", schema));
    EXPECT_THAT(db_.rows("SELECT * FROM kindb_check(?)", schema), IsEmpty());
  }
}

std::shared_ptr<sqlite3> open_uri(const std::string& uri) {
  sqlite3* db = nullptr;
  EXPECT_EQ(sqlite3_open_v2(uri.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nullptr),
            0);
  EXPECT_EQ(kindb_register(db), SQLITE_OK);
  return {db, sqlite3_close};
}

std::string error_on(const std::shared_ptr<sqlite3>& db, std::string_view sql) {
  return error_of([&] { sql::Database(db.get()).execute(sql); });
}

TEST(SharedCache, IsRefusedForKindbsTablesOnly) {
  const auto memory = open_uri("file:shared?mode=memory&cache=shared");
  EXPECT_EQ(error_on(memory, "CREATE TABLE notes AS SELECT sketch('ACGT')"), "");
  EXPECT_THAT(error_on(memory, "CREATE VIRTUAL TABLE refs USING genomes"), HasSubstr("without cache=shared"));
  const Scratch scratch;
  Db(scratch / "x.kindb").fill("refs", 3);
  const auto file = open_uri("file:" + scratch / "x.kindb" + "?cache=shared");
  for (const char* sql :
       {"SELECT * FROM refs", "SELECT * FROM genome_pairs('refs')", "DELETE FROM refs", "SELECT kindb_compact()"})
    EXPECT_THAT(error_on(file, sql), HasSubstr("without cache=shared")) << sql;
}

TEST(SharedCache, AnotherConnectionToAMemdbIsToldWhyItCannotRead) {
  const Scratch scratch;
  const auto first = open_uri("file:" + scratch / "x" + "?vfs=memdb");
  const auto second = open_uri("file:" + scratch / "x" + "?vfs=memdb");
  EXPECT_EQ(error_on(first, "CREATE VIRTUAL TABLE tcr USING receptors; INSERT INTO tcr(cdr3) VALUES ('CASSF')"), "");
  EXPECT_THAT(error_on(second, "SELECT * FROM receptor_pairs('tcr', 1)"), HasSubstr("the connection that filled them"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "x-store"));
}

}  // namespace
}  // namespace kindb::test
