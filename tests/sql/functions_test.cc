#include <sqlite3.h>
#include <sys/stat.h>

#include <thread>

#include "sql/kindb.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Functions : public testing::Test {
 protected:
  Functions() {
    db_.exec(
        "CREATE VIRTUAL TABLE refs USING genomes;"
        "INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files('examples/genomes', 'refs')");
  }

  Scratch scratch_;
  Db db_{scratch_ / "x.kindb"};
};

TEST_F(Functions, AFileFindsItselfAndThenItsRelatives) {
  EXPECT_THAT(
      Db(scratch_ / "x.kindb")
          .rows("SELECT query, rank, ref, round(ani, 2) FROM genome_search('refs', 'examples/genomes/vdv1dwv5.fa.gz')"),
      ElementsAre("vdv1dwv5|1|vdv1dwv5|1.0", "vdv1dwv5|2|vdv1dwv9|0.98", "vdv1dwv5|3|vdv1|0.96",
                  "vdv1dwv5|4|dwv|0.96"));
  EXPECT_EQ(db_.one("SELECT bases, contigs, round(gc, 4) FROM refs WHERE name = 'lambda'"), "48502|1|0.4986");
}

TEST_F(Functions, UnrelatedPairsAppearOnlyOnRequestAndHaveNoAni) {
  EXPECT_THAT(db_.rows("SELECT ref FROM genome_neighbors('refs') WHERE query = 'lambda'"), IsEmpty());
  EXPECT_EQ(db_.one("SELECT count(*), max(ani), min(distance) FROM genome_neighbors('refs') WHERE query = 'lambda' AND "
                    "min_matches = 0"),
            "4|NULL|1.0");
  EXPECT_EQ(db_.one("SELECT DISTINCT min_matches FROM genome_pairs('refs')"), "5");
  EXPECT_EQ(db_.one("SELECT ani, distance, sketch_ani(a, b) FROM sketch_compare(sketch('ACGT'), "
                    "sketch_file('examples/genomes'))"),
            "NULL|1.0|NULL");
}

TEST_F(Functions, AContainedPieceHasFullIdentityButRanksByJaccard) {
  Random random(1);
  const std::string genome = random_bases(400000, random);
  EXPECT_THAT(db_.rows("INSERT INTO refs(name, sketch) VALUES ('plasmid', sketch(?)), ('relative', sketch(?))",
                       genome.substr(0, 20000), mutated(genome, 0.01, random)),
              IsEmpty());
  EXPECT_THAT(
      db_.rows("SELECT ref, ani > 0.999, round(ref_containment, 1) FROM genome_search('refs', sketch(?))", genome),
      ElementsAre("relative|0|0.8", "plasmid|1|1.0"));
  EXPECT_EQ(db_.one("SELECT ref FROM genome_search('refs', sketch(?)) WHERE rank_by = 'wkid'", genome), "plasmid");
}

TEST_F(Functions, TheScalarsAgreeWithTheTables) {
  EXPECT_EQ(db_.one("SELECT sketch_union(sketch) = sketch_file('examples/genomes', 'refs') FROM refs"), "1");
  EXPECT_EQ(db_.one("SELECT min(p.ani = sketch_ani(a.sketch, b.sketch) AND p.lower = c.lower AND p.ani BETWEEN "
                    "c.ani_low AND c.ani_high), count(*) "
                    "FROM genome_pairs('refs') p JOIN refs a ON a.id = p.query_id JOIN refs b ON b.name = p.ref, "
                    "sketch_compare(a.sketch, b.sketch) c"),
            "1|6");
  EXPECT_EQ(db_.one("SELECT sketch(NULL), sketch_kmers(NULL), sketch_ani(NULL, NULL), (SELECT sketch_union(sketch) "
                    "FROM refs WHERE 0)"),
            "NULL|NULL|NULL|NULL");
}

TEST_F(Functions, ABadInputFailsTheStatementAndLeavesTheTableAsItWas) {
  const std::string before = digest(db_, "refs"), good = read_file("examples/genomes/lambda.fa.gz");
  scratch_.write("cut/a.fa.gz", good), scratch_.write("cut/z.fa.gz", good.substr(0, 9000));
  scratch_.write("bad/a.fa.gz", good), scratch_.write("bad/z.fq", "@r\nACGT\n+\nII\n");
  scratch_.write("link/a.fa.gz", good), std::filesystem::create_symlink("nowhere", scratch_ / "link/z.fa");
  for (const char* begin : {"", "BEGIN"}) {
    db_.exec(begin);
    for (const auto& [source, message] : {std::pair{"absent.fa", "absent.fa: No such file"},
                                          {"cut", "z.fa.gz: gzip data ends early"},
                                          {"bad", "z.fq:4: 2 quality values for 4 bases"},
                                          {"link", "z.fa: No such file"}}) {
      EXPECT_THAT(db_.error(fmt::format("INSERT INTO refs(name, sketch) SELECT name, sketch FROM sketch_files('{}')",
                                        scratch_ / source)),
                  HasSubstr(message));
      EXPECT_EQ(digest(db_, "refs"), before);
    }
  }
  db_.exec("COMMIT");
  EXPECT_EQ(digest(Db(scratch_ / "x.kindb"), "refs"), before);
}

TEST_F(Functions, TwoFilesUnderOneNameAreAnErrorThatNamesBothAndTheFix) {
  scratch_.write("runs/S1/contigs.fa", ">a\nACGT"), scratch_.write("runs/S2/contigs.fa", ">a\nGGGG");
  const std::string select = fmt::format("SELECT name FROM sketch_files('{}')", scratch_ / "runs");
  EXPECT_THAT(db_.error(select),
              testing::AllOf(HasSubstr("S1/contigs.fa and "), HasSubstr("S2/contigs.fa"), HasSubstr("name_from")));
  EXPECT_THAT(db_.rows(select + " WHERE name_from = 'folder'"), ElementsAre("S1", "S2"));
  const std::string insert =
      "INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files('" + scratch_ / "runs/";
  db_.exec(insert + "S1')");
  EXPECT_THAT(db_.error(insert + "S2')"), testing::AllOf(HasSubstr("S1/contigs.fa and "), HasSubstr("name_from")));
  EXPECT_THAT(db_.rows("SELECT * FROM kindb_warnings"), ElementsAre("contigs has no k-mers, and will match nothing"));
}

TEST_F(Functions, MistakesAreExplained) {
  db_.exec(
      "CREATE VIRTUAL TABLE k21 USING genomes(like = 'refs', K = 21); CREATE TABLE meta(x); CREATE VIEW loop AS SELECT "
      "ref AS name FROM genome_neighbors('refs') WHERE among = 'loop'");
  for (const auto& [sql, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"SELECT * FROM genome_search('refs')", "needs its `source` argument"},
           {"SELECT * FROM genome_pairs('absent')", "no such table: absent"},
           {"SELECT * FROM genome_pairs('meta')", "meta is not a kindb table"},
           {"SELECT * FROM genome_neighbors('k21', 'refs')", "table k21 has k=21 but table refs has k=25"},
           {"INSERT INTO k21(name, sketch) SELECT name, sketch FROM refs", "sketch_files(source, 'table')"},
           {"INSERT INTO refs(name, path) VALUES ('x', 'x.fa')", "insert from sketch_files"},
           {"INSERT INTO refs(name, sketch) VALUES ('x', 'ACGT')", "not a sketch"},
           {"UPDATE refs SET bases = 5", "comes from the sketch"},
           {"CREATE VIRTUAL TABLE t USING genomes(k=32)", "k must be from 1 to 31"},
           {"CREATE VIRTUAL TABLE t USING genomes(buckets=1000)", "power of two"},
           {"CREATE VIRTUAL TABLE t USING genomes(size=3)", "no option `size`"},
           {"SELECT * FROM genome_neighbors('refs') WHERE rank_by = 'ani'", "jaccard, wkid or alignment"},
           {"SELECT * FROM genome_neighbors('refs') WHERE among = 'meta'", "`name` or `id`"},
           {"SELECT * FROM loop", "nested too deeply"},
           {"SELECT * FROM genome_clusters('refs', 95)", "such as 0.95"},
           {"SELECT kindb_set('memory', 'lots')", "such as 500M"},
           {"SELECT kindb_set('device', 999)", "no GPU"},
           {"SELECT kindb_set('device', '0, 999')", "no GPU"},
           {"SELECT kindb_set('device', '0,')", "a list such as 0,1"},
           {"SELECT kindb_set('device', '0,cpu')", "a list such as 0,1"},
           {"SELECT kindb_set('speed', 1)", "device, threads"}}) {
    EXPECT_THAT(db_.error(sql), HasSubstr(message)) << sql;
  }
}

TEST_F(Functions, AStoredViewOrTriggerCanSearchButNotTouchFiles) {
  db_.exec(
      "PRAGMA trusted_schema = OFF; CREATE VIEW near AS SELECT n.ref FROM genome_neighbors('refs') n JOIN refs r ON "
      "r.name = n.ref; CREATE TABLE t(x)");
  EXPECT_EQ(db_.number("SELECT count(*) FROM near"), 12);
  db_.exec("PRAGMA trusted_schema = ON");
  for (const char* use : {"* FROM sketch_files('examples')", "* FROM source_files('examples')",
                          "* FROM genome_search('refs', 'examples')", "sketch_file('examples')",
                          "genome_export('refs', '/dev/null', 'npy')", "kindb_backup('/dev/null')", "kindb_compact()",
                          "kindb_set('threads', 1)", "* FROM kindb_check"}) {
    db_.exec(fmt::format("CREATE VIEW v AS SELECT {0}; CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT {0}; END", use));
    EXPECT_THAT(db_.error("SELECT * FROM v"), HasSubstr("unsafe use")) << use;
    EXPECT_THAT(db_.error("INSERT INTO t VALUES (1)"), HasSubstr("unsafe use")) << use;
    db_.exec("DROP VIEW v; DROP TRIGGER g");
  }
}

TEST_F(Functions, AnInterruptStopsAStatementThatWouldNeverEndAndRollsItBack) {
  const std::string before = digest(db_, "refs");
  const std::string list = scratch_.write("list", scratch_.write("in/a.fa", ">a\nACGT") + '\n' + scratch_ / "in/b.fa");
  ASSERT_EQ(mkfifo((scratch_ / "in/b.fa").c_str(), 0600), 0);
  const std::jthread interrupter([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); sqlite3_interrupt(db_->raw()))
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  EXPECT_THAT(
      db_.error(fmt::format("INSERT INTO refs(name, sketch) SELECT name, sketch FROM sketch_files('{}')", '@' + list)),
      HasSubstr("interrupted"));
  EXPECT_EQ(digest(Db(scratch_ / "x.kindb"), "refs"), before);
}

// This is how Python delivers Ctrl-C.
TEST_F(Functions, AProgressHandlerStopsEachKindOfLongStatement) {
  db_.fill("large", kSanitized ? 5000 : 12000);
  const std::string before = digest(db_, "large");
  for (const std::string& sql : {std::string("SELECT count(*) FROM genome_pairs('large') WHERE jaccard > 1"),
                                 std::string("SELECT count(*) FROM genome_clusters('large', 1)"),
                                 fmt::format("SELECT genome_export('large', '{}', 'newick')", scratch_ / "out"),
                                 fmt::format("SELECT kindb_backup('{}')", scratch_ / "out"),
                                 std::string("SELECT * FROM kindb_check"), std::string("UPDATE large SET id = -id")}) {
    sqlite3_progress_handler(db_->raw(), 1000, [](void*) { return 1; }, nullptr);
    EXPECT_THAT(db_.error(sql), HasSubstr("interrupted")) << sql;
    sqlite3_progress_handler(db_->raw(), 0, nullptr, nullptr);
  }
  EXPECT_EQ(digest(db_, "large"), before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch_ / "."), {}), 2) << "a partial file was left";
}

TEST_F(Functions, RegisteringAgainKeepsUncommittedRowsAndTheConnectionCloses) {
  sqlite3* raw = nullptr;
  sqlite3_open((scratch_ / "x.kindb").c_str(), &raw);
  const sql::Database db(raw);
  kindb_register(raw);
  db.execute("BEGIN; INSERT INTO refs(name, sketch) SELECT 'copy', sketch FROM refs WHERE id = 1");
  EXPECT_EQ(kindb_register(raw), SQLITE_OK);
  db.execute("COMMIT; SELECT * FROM genome_pairs('refs')");
  EXPECT_EQ(sqlite3_close(raw), SQLITE_OK);
  EXPECT_EQ(db_.one("SELECT ref FROM genome_neighbors('refs') WHERE query_id = 1"), "copy");
}

TEST_F(Functions, TheExtensionLoadsIntoTheStockSqliteShell) {
  if (kSanitized) GTEST_SKIP() << "a sanitized library cannot be loaded into a plain program";
  if (!is_installed("sqlite3")) GTEST_SKIP() << "sqlite3 is not installed";
  const Finished result = run({"sqlite3", scratch_ / "x.kindb", ".load " + built("kindb.so"),
                               "INSERT INTO refs(name, sketch) SELECT 'all', sketch_union(sketch) FROM refs",
                               "SELECT ref FROM genome_search('refs', 'examples/genomes/lambda.fa.gz')"});
  EXPECT_EQ(result.out + result.err, "lambda\nall\n");
}

TEST_F(Functions, APercentageAndNamesOfNoGenomeAreReported) {
  const auto warning_of = [&](std::string_view sql) {
    db_.exec("SELECT * FROM kindb_warnings"), db_.exec(sql);
    return db_.one("SELECT group_concat(message) FROM kindb_warnings");
  };
  EXPECT_THAT(warning_of("SELECT * FROM genome_pairs('refs') WHERE ani > 95"), HasSubstr("ani is a fraction"));
  db_.exec("CREATE TABLE sheet(name, score); INSERT INTO sheet VALUES ('dwv', 1), (NULL, 2)");
  for (const char* sql : {"SELECT * FROM genome_clusters('refs', 0.95) WHERE priority = 'sheet'",
                          "SELECT * FROM genome_neighbors('refs') WHERE among = 'sheet' AND ani <= 1"}) {
    EXPECT_EQ(warning_of(sql), "NULL");
    db_.exec("INSERT INTO sheet VALUES ('vdv2.fa', 3)");
    EXPECT_EQ(warning_of(sql), "refs has no genome for 1 of the 2 names in sheet, such as 'vdv2.fa'");
    db_.exec("DELETE FROM sheet WHERE score = 3");
  }
}

}  // namespace
}  // namespace kindb::test
