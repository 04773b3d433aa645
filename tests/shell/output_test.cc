#include <csignal>

#include "engine/io/staged_path.h"
#include "tests/support/db.h"
#include "tests/support/terminal.h"

namespace kindb::test {
namespace {

using testing::HasSubstr;

// Commands are a user's lines for sh, in a directory with a catalogue and copies of the examples.
class Printing : public testing::Test {
 protected:
  Printing() {
    std::filesystem::copy("examples/repertoires", scratch_ / "reps");
    std::filesystem::copy("examples/genomes/dwv.fa.gz", scratch_ / "dwv.fa.gz");
    scratch_.write("reads.txt", read_inflated("examples/reads/run_R1.fq.gz"));
    EXPECT_EQ(sh("kindb db '.add dwv.fa.gz' '.add --filter host dwv.fa.gz'").status, 0);
  }

  Finished sh(const std::string& line) {
    return run({"env", "-C", scratch_ / "", "sh", "-c", "kindb() { \"$0\" \"$@\"; }; " + line, built("kindb")});
  }

  void expect_kept(const std::string& file, const std::string& line) {
    const std::string before = read_file(scratch_ / file);
    const Finished result = sh(line);
    EXPECT_EQ(result.status, 1) << line;
    EXPECT_THAT(result.err, HasSubstr("is an input, and will not be overwritten")) << line;
    EXPECT_TRUE(read_file(scratch_ / file) == before) << line;
  }

  Scratch scratch_;
};

TEST_F(Printing, AFullDiskFailsWhateverPrints) {
  for (const std::string words :
       {"overlap reps", "neighbors reps --count", "db .schema", "db .tables", "db .help", "db '.help add'",
        "db .tables .quit", "db '.mode json' 'SELECT 1'", "info db", "export db - --format newick", "--help",
        "--version", "add --help", "screen db reads.txt --unmatched -", "db '.output /dev/full' .tables"}) {
    const Finished result = sh("kindb " + words + " >/dev/full");
    EXPECT_EQ(result.status, 1) << words;
    EXPECT_THAT(result.err, HasSubstr("No space left on device")) << words;
  }
  EXPECT_EQ(sh("kindb db .tables >&-").status, 1);
  EXPECT_EQ(sh("kindb db 'CREATE TABLE t(x)' >&-").status, 0);
}

TEST_F(Printing, NoInputIsWrittenOverWhateverNamesIt) {
  const std::string table = "reps/donor2_day0.tsv";
  ASSERT_EQ(sh("ln -s " + table + " soft && ln " + table + " hard && echo " + table + " > list").status, 0);
  for (const std::string words : {"neighbors $F --out $F", "overlap reps --out $F", "overlap 'reps/*' --out soft",
                                  "overlap @list --out hard", "neighbors - --out $F < $F", "neighbors $F >> $F",
                                  "import db $F t --out $F", "db \".output $F\" 'SELECT 1' '.overlap reps'"})
    expect_kept(table, fmt::format("F={}; kindb {}", table, words));
}

TEST_F(Printing, NoFunctionWritesOverItsListOrItsStatementsInputs) {
  scratch_.write("list", "reads.txt\n");
  scratch_.write("black.txt", ">a\nACGTTGCAAGGCTTAACCGGATATCGCGATTA\n");
  expect_kept("list", "kindb screen db @list --unmatched list");
  expect_kept("reads.txt", "kindb screen db - --matched reads.txt < reads.txt");
  expect_kept("black.txt", "kindb add db dwv.fa.gz --table other --blacklist black.txt --out black.txt");
  expect_kept("reads.txt", "kindb add db reads.txt --keep-going --out reads.txt");
  expect_kept("reads.txt",
              "kindb db \"SELECT genome_export('genomes', path, 'newick') FROM sketch_files('reads.txt')\"");
}

TEST_F(Printing, AResultAmongTheInputsIsWrittenOnceAndALaterCommandMayReplaceAnEarlierOnesInput) {
  ASSERT_EQ(sh("kindb overlap reps --out reps/a.tsv").status, 0);
  expect_kept("reps/a.tsv", "kindb overlap reps --out reps/a.tsv");
  scratch_.write("a.tsv", "x\n1\n");
  scratch_.write("job.sql", ".import a.tsv t\n.output a.tsv\nSELECT x + 1 AS x FROM t;\n");
  EXPECT_EQ(sh("kindb db < job.sql && cat a.tsv").out, "x\n2\n");
}

TEST_F(Printing, NoScriptIsWrittenOver) {
  scratch_.write("job.sql", "SELECT 1;\n");
  expect_kept("job.sql", "kindb db --out job.sql < job.sql");
  expect_kept("job.sql", "kindb db '.output job.sql' 'SELECT 2' '.read job.sql'");
  scratch_.write("job.sql", ".output job.sql\nSELECT 1;\n");
  expect_kept("job.sql", "kindb db '.read job.sql'");
}

TEST_F(Printing, OneNameServesOneOutput) {
  for (const std::string words : {"plot db a.svg --out a.svg", "export db a.nwk --out ./a.nwk", "backup db a --out a",
                                  "screen db reads.txt --matched a.txt --out a.txt"})
    EXPECT_THAT(sh("kindb " + words).err, HasSubstr("is named for two outputs")) << words;
}

TEST_F(Printing, TheSummaryReachesItsFileWhileReadsGoToStandardOutput) {
  EXPECT_THAT(sh("kindb screen db reads.txt --unmatched - --out sum.json").out, testing::StartsWith("@"));
  EXPECT_THAT(read_file(scratch_ / "sum.json"), HasSubstr("\"matched_reads\": "));
}

TEST_F(Printing, AScriptsFileKeepsTheResultsBeforeAFailureOrQuit) {
  EXPECT_EQ(sh("kindb db '.output a' 'SELECT 1' '.output b' 'SELECT 2' 'SELECT nonsense'").status, 1);
  EXPECT_EQ(sh("kindb db --out c 'SELECT 3' '.output d' 'SELECT 4' .quit").status, 0);
  EXPECT_EQ(sh("cat a b c d").out, "1\n1\n2\n2\n3\n3\n4\n4\n");
}

TEST_F(Printing, AtThePromptEachResultIsInTheFileAtOnce) {
  Terminal terminal({"env", "XDG_STATE_HOME=" + (scratch_ / "state"), built("kindb"), "--mode", "tsv"});
  terminal.wait_for("kindb> ");
  for (const std::string& line : {".output " + (scratch_ / "a"), std::string("SELECT 1;"), std::string("SELECT 2;")}) {
    terminal.type(line + '\r');
    terminal.wait_for("\nkindb> ");
  }
  EXPECT_EQ(read_file(scratch_ / "a"), "1\n1\n2\n2\n");
}

TEST_F(Printing, ThePromptPrintsAgainAfterCtrlCStopsEndlessRows) {
  Terminal terminal({"env", "XDG_STATE_HOME=" + (scratch_ / "state"), built("kindb"), "--mode", "tsv"});
  terminal.wait_for("kindb> ");
  terminal.type(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, hex(zeroblob(99999)) FROM n;\r");
  terminal.wait_for("\n1\t00");
  terminal.type("\x03");
  terminal.wait_for("kindb: interrupted");
  terminal.wait_for("kindb> ");
  terminal.type("SELECT 6 * 7 AS n;\r");
  EXPECT_THAT(terminal.wait_for("\nkindb"), HasSubstr("n\n42\n"));
}

TEST_F(Printing, ANameThatIsNotUtf8IsSpelledOutWhereUtf8IsPromised) {
  scratch_.write("latin/M\xFCller.fa.gz", read_file("examples/genomes/vdv1.fa.gz"));
  ASSERT_EQ(sh("kindb add db latin && kindb plot db a.html").status, 0);
  const std::string select = " db 'SELECT name FROM genomes WHERE id = 2'";
  EXPECT_EQ(sh("kindb --mode json" + select).out, "[{\"name\": \"M\\\\xfcller\"}]\n");
  EXPECT_EQ(sh("kindb" + select).out, "name\nM\xFCller\n");
  EXPECT_THAT(read_file(scratch_ / "a.html"), HasSubstr("<li>M\\xfcller</li>"));
}

TEST_F(Printing, AScriptThatIsNoTextIsRefusedAndQuotesHideSemicolons) {
  EXPECT_THAT(sh("kindb db '.read /dev/zero'").err, HasSubstr("/dev/zero:1: this is not plain text"));
  EXPECT_THAT(sh("kindb db < /dev/zero").err, HasSubstr("stdin:1: this is not plain text"));
  EXPECT_THAT(sh("kindb db '.read reps'").err, HasSubstr("Is a directory"));
  scratch_.write("job.sql",
                 "CREATE TABLE t(x); /* it's;\n*/\nCREATE TRIGGER r AFTER INSERT ON t BEGIN\nSELECT 1;\nEnd\n; -- '\n"
                 ".mode csv\nSELECT 'a;\n.quit' AS [b'];\n.tables t\n");
  EXPECT_EQ(sh("kindb db < job.sql").out, "b'\n\"a;\n.quit\"\nt\n");
}

TEST(StagedFileDeathTest, ASignalThatEndsTheProcessLeavesNoUnfinishedFile) {
  const Scratch scratch;
  for (const int signal : {SIGTERM, SIGHUP, SIGPIPE}) {
    const auto write_until_ended = [&] {
      static_cast<void>(std::signal(signal, SIG_DFL));
      OutputFile first(scratch / "a"), second(scratch / "b");
      first.close();
      second.close();
      static_cast<void>(std::raise(signal));
    };
    EXPECT_EXIT(write_until_ended(), testing::KilledBySignal(signal), "");
    EXPECT_TRUE(std::filesystem::is_empty(scratch / ""));
  }
}

}  // namespace
}  // namespace kindb::test
