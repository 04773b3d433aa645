#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Lines = std::vector<std::string>;

// Commands run in a scratch directory that has the examples.
class Contents : public testing::Test {
 protected:
  Contents() {
    for (const char* folder : {"genomes", "repertoires"})
      std::filesystem::copy(std::filesystem::path("examples") / folder, scratch_ / folder);
  }

  Finished kindb(Lines words) {
    words.insert(words.begin(), {"env", "-C", scratch_ / "", built("kindb")});
    return run(words);
  }
  std::string out(const Lines& words) {
    const Finished result = kindb(words);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  Scratch scratch_;
};

TEST_F(Contents, ListShowsTheOnlyTableOrElseTheTables) {
  out({"add", "a", "--receptors", "tcr", "repertoires/donor2_day0.tsv"});
  EXPECT_THAT(out({"list", "a"}), testing::StartsWith("repertoire\treceptors\tcount\ndonor2_day0\t20\t"));
  out({"a", ".add genomes/lambda.fa.gz", ".add --filter host genomes/lambda.fa.gz"});
  EXPECT_EQ(out({"list", "a"}), "name\tkind\trows\ngenomes\tgenomes\t1\nhost\tkmer_filter\t1\ntcr\treceptors\t20\n");
  EXPECT_THAT(out({"list", "a", "--table", "Genomes"}), HasSubstr("\nlambda\t48502\t1\t"));
  EXPECT_THAT(out({"list", "a", "--table", "host"}), HasSubstr("lambda.fa.gz\t1\t48502\t"));
}

TEST_F(Contents, RemoveTakesNamesFilesPatternsAndListsOrNothingAtAll) {
  out({"add", "a", "genomes"});
  EXPECT_THAT(kindb({"remove", "a", "dwv", "typo"}).err, HasSubstr("nothing is called typo"));
  EXPECT_EQ(out({"remove", "a", "vdv1d*", "dwv", "--dry-run"}), "name\ndwv\nvdv1dwv5\nvdv1dwv9\n");
  scratch_.write("bad.txt", "dwv\r\n\r\ngenomes/lambda.fa.gz\r\n");
  EXPECT_EQ(kindb({"remove", "a", "vdv1d*", "@bad.txt"}).err, "kindb: removed 4 genomes from genomes\n");
  EXPECT_EQ(out({"a", "SELECT name FROM genomes"}), "name\nvdv1\n");
}

TEST_F(Contents, ARemovedRepertoireCanBeAddedAgainAndAFilterRefuses) {
  out({"./a", ".add --receptors tcr repertoires", ".add --filter host genomes/dwv.fa.gz"});
  EXPECT_THAT(kindb({"remove", "a", "repertoires/donor2_day0.tsv"}).err, HasSubstr("1 repertoire of 20 receptors"));
  EXPECT_THAT(kindb({"add", "a", "--receptors", "tcr", "repertoires"}).err, HasSubstr("added 20 receptors"));
  EXPECT_THAT(kindb({"remove", "a", "dwv", "--table", "host"}).err, HasSubstr("build it again"));
  out({"add", "a", "genomes/dwv.fa.gz"});
  EXPECT_THAT(kindb({"remove", "a", "dwv"}).err, HasSubstr("several tables (genomes, tcr)"));
}

TEST_F(Contents, MergeBringsNothingOfADeletedRepertoire) {
  out({"./a", ".add --receptors tcr repertoires", "DELETE FROM tcr WHERE repertoire GLOB 'donor1*'"});
  out({"merge", "b", "a"});
  EXPECT_EQ(out({"b", "SELECT repertoire FROM tcr_files"}), "repertoire\ndonor2_day0\n");
}

TEST_F(Contents, ReplacingAFileSparesWhatAMergeBroughtFromItsPath) {
  const auto add = [&](const std::string& to, const char* file, std::string_view rows) {
    scratch_.write(file, fmt::format("repertoire_id\tjunction_aa\n{}", rows));
    out({"add", to, "--receptors", "tcr", file, "--replace"});
  };
  add("a", "s.tsv", "A\tCASSF\n");
  add("a", "other.tsv", "kept\tCASSGF\n");
  add("b", "s.tsv", "B\tCASSLGF\n");
  out({"merge", "a", "b"});
  add("a", "s.tsv", "A\tCASSF\n\n");  // only a new stamp
  add("a", "s.tsv", "A\tCASSPPLGF\n");
  EXPECT_EQ(out({"a", "SELECT repertoire, cdr3 FROM tcr ORDER BY 1"}),
            "repertoire\tcdr3\nA\tCASSPPLGF\nB\tCASSLGF\nkept\tCASSGF\n");
}

TEST_F(Contents, MergedCataloguesAnswerAsOneThatWasGivenEverything) {
  const auto fill = [&](const std::string& catalogue, const std::string& genomes, const std::string& donors) {
    out({catalogue, ".add " + genomes, ".add --filter host " + genomes, ".add --receptors tcr " + donors});
  };
  fill("./a", "genomes/[dl]*", "repertoires/donor1*");
  fill("./b", "genomes/[lv]*", "repertoires/*day0*");
  fill("./whole", "genomes", "repertoires");
  EXPECT_THAT(kindb({"merge", "all", "a", "b"}).err,
              HasSubstr("b: genomes: added 3 genomes with ids 2 higher; 1 already"));
  for (const char* question : {".list --table genomes", ".search genomes", ".overlap",
                               "SELECT repertoire, cdr3, v, j, count, extra FROM tcr ORDER BY id",
                               "SELECT read, hits FROM filter_screen('host', 'genomes')", ".check"})
    EXPECT_EQ(out({"all", question}), out({"whole", question})) << question;
  EXPECT_THAT(kindb({"all", ".add genomes", ".add --receptors tcr repertoires"}).err,
              AllOf(HasSubstr("added 0 genomes"), HasSubstr("added 0 receptors")));
  const std::string tables = out({"list", "all"});
  EXPECT_EQ(out({"all", ".merge b", ".merge a", ".list"}), tables);
}

TEST_F(Contents, AFilterIsCopiedWithoutItsFilesButJoinedOnlyWithThem) {
  out({"add", "a", "--filter", "host", "genomes/lambda.fa.gz"});
  out({"add", "b", "--filter", "host", "genomes/dwv.fa.gz"});
  std::filesystem::rename(scratch_ / "genomes", scratch_ / "moved");
  EXPECT_THAT(kindb({"merge", "a", "b"}).err, HasSubstr("are gone or may have changed: "));
  out({"merge", "a", "b", "--suffix", "_b"});
  const std::string screened = out({"screen", "b", "moved", "--per-read"});
  std::filesystem::remove(scratch_ / "b-store");
  EXPECT_EQ(out({"screen", "a", "moved", "--per-read", "--table", "host_b"}), screened);
  out({"check", "a"});
}

TEST_F(Contents, AUsersTablesComeWithTheirColumnsRepeatsIndexesViewsAndTriggers) {
  out({"./a", "CREATE TABLE meta(name TEXT, host TEXT); INSERT INTO meta VALUES ('x', 'cow'), ('y', NULL)"});
  out({"./b",
       "CREATE TABLE meta(Name TEXT, year INTEGER); INSERT INTO meta VALUES ('y', NULL), ('x', 7), ('z', 1), ('z', 1);"
       "CREATE TABLE log(id INTEGER PRIMARY KEY, what, loud AS (upper(what))); INSERT INTO log VALUES (5, 'a');"
       "CREATE INDEX by_year ON meta(year); CREATE VIEW years AS SELECT sum(year) AS n FROM meta;"
       "CREATE TRIGGER noted AFTER INSERT ON meta BEGIN INSERT INTO log(what) VALUES (new.name); END;"
       "CREATE VIRTUAL TABLE notes USING fts5(text); INSERT INTO notes(rowid, text) VALUES (9, 'wild type')"});
  EXPECT_THAT(kindb({"merge", "a", "b"}).err,
              HasSubstr("meta: added 3 rows; 1 already there; 2 of them repeat a name"));
  out({"merge", "a", "b"});
  EXPECT_EQ(out({"a", "SELECT * FROM meta", "SELECT * FROM years", "INSERT INTO meta(name) VALUES ('w')",
                 "SELECT id, loud FROM log", "SELECT rowid FROM notes('wild')"}),
            "name\thost\tyear\nx\tcow\t\ny\t\t\nx\t\t7\nz\t\t1\nz\t\t1\nn\n9\nid\tloud\n5\tA\n6\tW\nrowid\n9\n");
}

TEST_F(Contents, EveryObstacleIsNamedAndNothingIsMerged) {
  const std::string tables = "CREATE VIRTUAL TABLE tcr USING receptors; CREATE TABLE keyed(name PRIMARY KEY, n);";
  out({"./a", ".add genomes/dwv.fa.gz", ".add genomes/dwv.fa.gz --table k21 -k 21",
       tables + "INSERT INTO tcr(repertoire, cdr3) VALUES ('d', 'CASSF'); INSERT INTO keyed VALUES ('x', 1);"
                "CREATE TABLE typed(name REAL); CREATE TABLE other(x); CREATE VIEW v AS SELECT 1"});
  out({"./b", ".add genomes/vdv1.fa.gz", ".add genomes/vdv1.fa.gz --table k21", ".add genomes/dwv.fa.gz --table other",
       ".add genomes/lambda.fa.gz --table fine",
       tables +
           "INSERT INTO tcr(repertoire, cdr3) VALUES ('d', 'CASSF'), ('d', 'CASSF'); INSERT INTO keyed VALUES ('x', 2);"
           "CREATE TABLE typed(name TEXT); INSERT INTO typed VALUES ('1280.10'); CREATE VIEW v AS SELECT 2;"
           "UPDATE genomes SET name = 'dwv'"});
  const std::string before = out({"a", ".schema", ".list"});
  const Finished refused = kindb({"merge", "a", "b"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("genomes of one name differ: dwv"), HasSubstr("k is 25 there and 21 here"),
                                 HasSubstr("repertoires of one name differ: d"), HasSubstr("keyed: UNIQUE constraint"),
                                 HasSubstr("would change the rows that begin: 1280.10"), HasSubstr("v: view v already"),
                                 HasSubstr("other: the two databases use this name")));
  EXPECT_EQ(out({"a", ".schema", ".list"}), before);
  out({"merge", "a", "b", "--suffix", "_b", "--skip", "v"});
  EXPECT_EQ(out({"a", ".tables %_b", "SELECT * FROM typed_b", ".check"}),
            "genomes_b\nk21_b\nkeyed_b\nother_b\ntcr_b\ntyped_b\nname\n1280.10\nobject\tname\tproblem\n");
  EXPECT_THAT(kindb({"merge", "a", "./a"}).err, HasSubstr("into itself"));
  EXPECT_THAT(kindb({"merge", "a", "absent"}).err, HasSubstr("no such database"));
}

TEST_F(Contents, AVerbThatFailsLeavesNoNewCatalogue) {
  out({"add", "a", "genomes/dwv.fa.gz"});
  out({"add", "b", "genomes/vdv1.fa.gz", "-k", "21"});
  for (const Lines& words :
       {Lines{"merge", "new", "a", "b"}, {"add", "new", "absent"}, {"import", "new", "absent", "t"}}) {
    EXPECT_EQ(kindb(words).status, 1);
    for (const auto& file : std::filesystem::directory_iterator(scratch_ / ""))
      EXPECT_FALSE(file.path().filename().string().starts_with("new")) << words[0] << " left " << file.path();
  }
  scratch_.write("genomes/zzz.fa", "damaged");
  EXPECT_EQ(kindb({"add", "new", "genomes", "--keep-going"}).status, 1);
  EXPECT_EQ(out({"new", "SELECT count(*) AS n FROM genomes"}), "n\n5\n");
}

TEST_F(Contents, NoCopyHoldsTheTaxonOfADeletedGenome) {
  out({"add", "source", "genomes/dwv.fa.gz", "genomes/vdv1.fa.gz", "--hash", "bbtools", "--buckets", "256"});
  std::string text = out({"export", "source", "-", "--format", "a48"});
  text.replace(text.find("#name\tdwv\n"), 10, "#tid\t1\n#name\tkept\n");
  text.replace(text.find("#name\tvdv1\n"), 11, "#tid\t2\n#name\twithdrawn\n");
  scratch_.write("refs.a48", text);
  out({"./a", ".add refs.a48", "DELETE FROM genomes WHERE name = 'withdrawn'", ".backup b", ".compact --into c",
       "ALTER TABLE genomes RENAME TO refs", ".backup renamed"});
  out({"merge", "d", "a"});
  for (const std::string copy : {"b", "c", "d", "renamed"}) {
    EXPECT_EQ(out({copy, "SELECT name FROM genomes_taxonomy"}), "name\nkept\n") << copy;
    EXPECT_EQ(read_file(scratch_ / copy).find("withdrawn"), std::string::npos) << copy;
  }
}

TEST_F(Contents, ATaxonomyOfOnesOwnKeepsItsRows) {
  out({"./a", ".add genomes/dwv.fa.gz", "CREATE TABLE genomes_taxonomy(name, taxon, lineage)",
       "INSERT INTO genomes_taxonomy(name) VALUES ('dwv'), ('other')", ".remove dwv", ".backup b"});
  EXPECT_EQ(out({"b", "SELECT name FROM genomes_taxonomy"}), "name\ndwv\nother\n");
}

}  // namespace
}  // namespace kindb::test
