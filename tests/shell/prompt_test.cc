#include <sys/stat.h>

#include "tests/support/db.h"
#include "tests/support/terminal.h"

namespace kindb::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Prompt : public testing::Test {
 protected:
  void SetUp() override {
    const Db db(path_);
    db.fill("refs", 60);
    db.exec("CREATE TABLE samples(country, \"host species\"); INSERT INTO samples VALUES ('Peru', 'llama')");
    start();
  }

  void start() {
    terminal_.emplace(std::vector<std::string>{"env", "-u", "XDG_STATE_HOME", "-u", "EDITRC",
                                               "HOME=" + scratch_ / "home", "TERM=xterm", "LC_ALL=C", built("kindb"),
                                               path_, "--mode", "csv"});
    terminal_->wait_for("kindb> ");
  }

  // What the screen shows until the next prompt.
  std::string after(std::string_view keys, std::string_view prompt = "kindb> ") {
    terminal_->type(keys);
    return terminal_->wait_for(prompt);
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb";
  std::optional<Terminal> terminal_;
};

TEST_F(Prompt, TabCompletesKeywordsTablesColumnsAndFunctions) {
  EXPECT_THAT(after("SELE\t uppe\t(countr\t) AS x, s.hos\t FROM sam\t s;\n"),
              HasSubstr("x,host species\nPERU,llama\n"));
  EXPECT_THAT(after("SELECT max(ref_cont\t) AS x FROM genome_pai\t('re\t');\n"), HasSubstr("\nx\n1.0\n"));
  EXPECT_THAT(after("SELECT * FROM genome_\t"), AllOf(HasSubstr("genome_pairs"), HasSubstr("genome_search")));
}

TEST_F(Prompt, TabCompletesCommandsFlagsAndPaths) {
  scratch_.write("my files/\u00e9t\u00e9.sql", "SELECT 6 * 7 AS answer;");
  EXPECT_THAT(after(".rea\t " + scratch_ / "my\t\t\"\n"), HasSubstr("answer\n42\n"));
  EXPECT_THAT(after(".pai\t --min-a\t 200\n"), HasSubstr("--min-ani must be"));
  EXPECT_THAT(after("SELECT 'examples/gen\tlam\t' AS x;\n"), HasSubstr("x\nexamples/genomes/lambda.fa.gz\n"));
}

TEST_F(Prompt, AStatementSpansLinesAndALaterSessionRecallsItWhole) {
  after("SELECT 'caf\u00e9;' || -- a comment\n", "...> ");
  after("\tcountry AS x\n", "...> ");
  EXPECT_THAT(after("FROM sam\t;\n"), HasSubstr("x\n\"caf\u00e9;Peru\"\n"));
  terminal_->type("\x04");
  EXPECT_EQ(terminal_->wait_for_exit(), 0);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(scratch_ / "home/.local/state/kindb/history").permissions(),
            perms::owner_read | perms::owner_write);
  start();
  EXPECT_THAT(after("\033[A\n"), HasSubstr("x\n\"caf\u00e9;Peru\"\n"));
}

TEST_F(Prompt, CtrlCDropsAHalfTypedStatement) {
  after("DELETE FROM samples\n", "...> ");
  after("WHERE\x03");
  EXPECT_THAT(after("; SELECT count(*) AS n FROM samples;\n"), HasSubstr("\nn\n1\n"));
}

// The progress line proves that the search is running. Neither search could end by itself.
TEST_F(Prompt, CtrlCCancelsALongSearchAndKeepsTheSession) {
  after("CREATE TEMP TABLE kept AS SELECT 'still here' AS x;\n");
  ASSERT_EQ(mkfifo((scratch_ / "silent.fa").c_str(), 0600), 0);
  for (const std::string& search :
       {std::string("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) "
                    "SELECT sum(ani) FROM n CROSS JOIN genome_neighbors('refs') WHERE min_matches = i % 2;\n"),
        ".search " + scratch_ / "silent.fa\n"}) {
    after(search, "working, ");
    EXPECT_THAT(after("\x03"), HasSubstr("kindb: interrupted\n"));
    EXPECT_THAT(after("SELECT x, count(*) AS n FROM kept, refs;\n"), HasSubstr("still here,60\n"));
  }
}

TEST(Piped, AnErrorPointsAtItsPlace) {
  const auto error = [](std::string_view script) { return run({built("kindb")}, script).err; };
  EXPECT_EQ(error("SELECT 1; SELECT 2,\n\t'\u00e9', oops;"),
            "kindb: stdin:2: no such column: oops\n   '\u00e9', oops;\n        ^\n");
  EXPECT_THAT(error("SELECT abs FROM ab;"), HasSubstr("  SELECT abs FROM ab;\n                  ^\n"));
  EXPECT_THAT(error("SELECT " + std::string(200, '1') + " 2;"),
              HasSubstr("  ..." + std::string(43, '1') + " 2;\n" + std::string(49, ' ') + "^\n"));
  EXPECT_THAT(error("CREATE VIEW v AS SELECT oops;\nSELECT 'a long enough statement' FROM v;"),
              AllOf(HasSubstr("stdin:2: no such column: oops"), Not(HasSubstr("^"))));
}

TEST(Piped, AClosedPipeEndsQuietlyEvenIfTheParentIgnoresIt) {
  const Finished result = run({"sh", "-c", R"(trap '' PIPE; "$0" :memory: "$1" | head -n 2)", built("kindb"),
                               "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"});
  EXPECT_EQ(result.out + result.err, "i\n0\n");
}

TEST(Piped, AScriptLeavesNoHistory) {
  const Scratch scratch;
  EXPECT_EQ(run({"env", "XDG_STATE_HOME=" + scratch / "state", built("kindb")}, "SELECT 1 AS x;").out, "x\n1\n");
  EXPECT_FALSE(std::filesystem::exists(scratch / "state"));
}

TEST(Piped, HelpOnATableFunctionListsItsArgumentsAndColumns) {
  EXPECT_THAT(run({built("kindb")}, ".help genome_clusters").out,
              AllOf(HasSubstr("FROM genome_clusters("), HasSubstr("collection, min_ani"), HasSubstr("id, name")));
}

}  // namespace
}  // namespace kindb::test
