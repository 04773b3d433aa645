#include <fmt/ranges.h>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Import : public testing::Test {
 protected:
  // What the shell says.
  std::string import_into(std::string_view table, std::string_view content, std::string_view options = "") {
    const std::string command = fmt::format(".import {} {} {}", scratch_.write("in.csv", content), table, options);
    return run({built("kindb"), path_, command}).err;
  }

  // The rows of a new table as SQL would spell them, after their names; or else the message.
  std::string imported(std::string_view content, std::string_view options = "") {
    db_.exec("DROP TABLE IF EXISTS t");
    said_ = import_into("t", content, options);
    if (db_.number("SELECT count(*) FROM sqlite_master") == 0) return said_;
    const Rows columns = db_.rows("SELECT name FROM pragma_table_info('t')");
    const Rows rows = db_.rows(fmt::format("SELECT quote(\"{}\") FROM t", fmt::join(columns, "\"), quote(\"")));
    return fmt::format("{} / {}", fmt::join(columns, "|"), fmt::join(rows, " / "));
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "x.kindb";
  Db db_{path_};
  std::string said_;
};

TEST_F(Import, NeitherAHeaderNorAPlateWellIsMisread) {
  for (const char* content : {"name,note,,\nx,a,b,c\ny,d,e,f\n", "lineage\nBacteria;Firm;Bac\nBacteria;Prot;Esc\n"})
    EXPECT_THAT(imported(content), HasSubstr("could be the header")) << content;
  EXPECT_EQ(imported("well,p\n12E3,1E-5\n1E10,2e3\n"), "well|p / '12E3'|1.0e-05 / '1E10'|2000.0");
}

TEST_F(Import, TheSameTableIsReadHoweverItWasSaved) {
  for (const std::string& content : {
           std::string("name,ani,reads\n\"a, b\",0.95,1200\nc,1,NA\n"),
           std::string("\xEF\xBB\xBFname\tani\treads\r\na, b\t0.95\t1200\r\n\r\nc\t1\t"),
           std::string("sep=;\nname;ani;reads;\na, b;0,95;1.200;\n;;;\nc;1;;\n"),
           std::string("Report, 2024;;\n\nname;ani;reads\na, b;0,95;1\u00A0200\nc;1;-\nTotal;1,95;1200\n"),
           std::string("# exported\nSample,,\nname,ani,reads\n\"a, b\",9.5e-1,\"1,200\"\nc,1\n"),
           gzip("name|ani|reads\n--||-\na, b|.95|+1200\nc|1.0|n/a\n"),
       }) {
    EXPECT_EQ(imported(content), "name|ani|reads / 'a, b'|0.95|1200 / 'c'|1.0|NULL") << content;
  }
}

TEST_F(Import, WhatWasLeftOutOrInferredIsSaid) {
  imported("Report;;\nname;ani;share\na;0,95;12%\nb;1;(3)\n");
  EXPECT_THAT(said_, AllOf(HasSubstr("left out 1 row above the header"), HasSubstr("read ani with a decimal comma"),
                           HasSubstr("share has units"), HasSubstr("ani REAL, share TEXT")));
}

TEST_F(Import, IdentifiersAndWordsStayText) {
  EXPECT_EQ(imported("id,long,country,lineage\n007,12345678901234567890,NA,a;b\n8,1,PE,a;c\n"),
            "id|long|country|lineage / '007'|'12345678901234567890'|'NA'|'a;b' / '8'|'1'|'PE'|'a;c'");
}

TEST_F(Import, AnIdentifierThatLooksLikeAFractionIsKeptAsWritten) {
  EXPECT_EQ(imported("ani,Genome ID\n0.50,562.1\n"), "ani|Genome ID / 0.5|'562.1'");
  EXPECT_EQ(imported("strain,ani\n1280.10,95.10\n1280.11,96.25\n"), "strain|ani / '1280.10'|95.1 / '1280.11'|96.25");
  EXPECT_EQ(imported("strain\n562\n1280.10\n1280.10\n"), "strain / '562' / '1280.10' / '1280.10'");
  EXPECT_THAT(said_, HasSubstr("strain holds identifiers"));
  EXPECT_EQ(imported("name;ani\n1.1;0,5\n1.10;1\n", "--decimal comma"), "name|ani / '1.1'|0.5 / '1.10'|1.0");
  EXPECT_EQ(imported("name,lipid\n7.05,153.2\n7.10,120.5\n"), "name|lipid / '7.05'|153.2 / '7.10'|120.5");
  db_.exec("CREATE TABLE m(name INTEGER)");
  EXPECT_THAT(import_into("m", "name\n1280.10\n"), HasSubstr("make the column TEXT"));
  EXPECT_EQ(db_.number("SELECT count(*) FROM m"), 0);
}

TEST_F(Import, AMeasurementWithAFinalZeroIsANumber) {
  EXPECT_EQ(imported("depth,pct_id,tax_id\n153.20,98.50,562\n12.05,100.00,9\n"),
            "depth|pct_id|tax_id / 153.2|98.5|562 / 12.05|100.0|9");
  EXPECT_THAT(said_, testing::Not(HasSubstr("warning")));
  EXPECT_EQ(imported("name,ani\na,98.50\nb,100\n"), "name|ani / 'a'|98.5 / 'b'|100.0");
  EXPECT_THAT(said_, HasSubstr("98.50 in ani loses its last zero"));
}

TEST_F(Import, WhatRWritesKeepsItsColumns) {
  const std::string table = R"(column1|name|note / 1|'a b'|'say "hi" now' / 2|'c'|'NA')";
  EXPECT_EQ(imported("\"name\" \"note\"\n\"1\" \"a b\" \"say \\\"hi\\\" now\"\n\"2\" \"c\" NA\n"), table);
  EXPECT_EQ(imported("\"name\"\t\"note\"\n\"1\"\t\"a b\"\t\"say \\\"hi\\\" now\"\n\"2\"\t\"c\"\tNA\n"), table);
  EXPECT_EQ(imported("name\tnote\n1\ta b\tsay \"hi\" now\n2\tc\tNA\n"), table);
  EXPECT_EQ(imported("n\tnote\nx\t5\t\ny\t6\tok\n"), "column1|n|note / 'x'|5|NULL / 'y'|6|'ok'");
  EXPECT_EQ(imported("name\tn\nx\t5\t\ny\t6\t\n"), "name|n / 'x'|5 / 'y'|6");
}

TEST_F(Import, BetweenTabsAQuoteThatEnclosesNoCellIsText) {
  EXPECT_EQ(imported("a\tb\n\"Blue\" cow\t\"open\n\n\"5 inch\tx\nsix\"\t\"two\nlines\"\ny\t\"last"),
            "a|b / '\"Blue\" cow'|'\"open' / '\"5 inch'|'x' / 'six\"'|'two\nlines' / 'y'|'\"last'");
  EXPECT_THAT(imported("a\tb\n\"x\t1\ny\t2\n\"z\t3\nw\tq\n"), HasSubstr(":5: b holds numbers"));
  EXPECT_THAT(imported("a\tb\n\"x\t1\ny\t2\n\"z\tq\nw\t3\n"), HasSubstr(":4: b holds numbers"));
}

TEST_F(Import, QiimesRowOfTypesIsLeftOutButNumberedNamesAreNot) {
  EXPECT_EQ(imported("#SampleID\tyear\n#q2:types\tnumeric\nL1\t2008\n"), "#SampleID|year / 'L1'|2008");
  EXPECT_EQ(imported("tube\thost\n#1\tcow\n#2\tpig\n"), "tube|host / '#1'|'cow' / '#2'|'pig'");
}

TEST_F(Import, WhatCannotBeATableIsRefusedWithoutReadingItAll) {
  EXPECT_THAT(run({built("kindb"), "import", path_, "/dev/zero", "t"}).err,
              HasSubstr("/dev/zero:1: this is not UTF-8"));
  EXPECT_THAT(run({"sh", "-c", "yes $(printf x%09000d 1) | \"$0\" import \"$1\" - t --memory 16M --header 0",
                   built("kindb"), path_})
                  .err,
              HasSubstr("more than --memory"));
  std::string header = "x";
  for (int column = 1; column < 20000; ++column) header += ",x";
  EXPECT_THAT(imported(header), HasSubstr(":1: there are 20000 columns"));
}

TEST_F(Import, AWorkbookIsRefusedWithTheWayOut) {
  for (const std::string& file :
       {scratch_.write("a.XLSX", "PK\x03\x04\x14"), scratch_.write("a.csv", "\xD0\xCF\x11\xE0\xA1")})
    EXPECT_THAT(run({built("kindb"), "import", path_, file, "t"}).err,
                HasSubstr("a workbook, not text; save the sheet as CSV"));
}

TEST_F(Import, BlankAndRepeatedHeaderCellsGetNames) {
  EXPECT_EQ(imported(",x,X,x_2,\na,1,2,3,\n"), "column1|x|X_3|x_2 / 'a'|1|2|3");
}

TEST_F(Import, WhatIsAmbiguousNamesTheLineAndAnOptionSettlesIt) {
  struct Case {
    std::string_view content, message, option, table;
  };
  for (const Case& c : std::initializer_list<Case>{
           {"a\tn\nx\t5\ny\t1,234\n", ":3: 1,234 in n depends on the decimal mark", "--decimal point",
            "a|n / 'x'|5 / 'y'|1234"},
           {"a;n\nx;1.234\n", ":2: 1.234 in n depends on the decimal mark", "--decimal comma", "a|n / 'x'|1234"},
           {"st\n11\n12a\n", ":3: st holds numbers, but here it has '12a'", "--text st", "st / '11' / '12a'"},
           {"a;n\nx;0.5\ny;0,5\n", ":2: 0.5 in n depends on the decimal mark", "--text n",
            "a|n / 'x'|'0.5' / 'y'|'0,5'"},
           {"Sample,Values,\na,b,c\nx,1,2\n", ":1: this row or another", "--header 2", "a|b|c / 'x'|1|2"},
           {"a,st\nx,1280.10\n", ":1: 1280.10 in st loses its last zero", "--text st", "a|st / 'x'|'1280.10'"},
           {"a,depth\nx,153.20\n", ":1: 153.20 in depth loses", "--numbers depth", "a|depth / 'x'|153.2"},
           {"x,1\ny,2\n", ":1: this should be the header", "--header 0", "column1|column2 / 'x'|1 / 'y'|2"},
           {"a,b;c\nx,y;z\n", ":1: the cells could be separated by", "--separator ;", "a,b|c / 'x,y'|'z'"},
       }) {
    EXPECT_THAT(imported(c.content), HasSubstr(c.message));
    EXPECT_EQ(imported(c.content, c.option), c.table);
  }
}

TEST_F(Import, ABrokenFileNamesTheLineAndCreatesNothing) {
  EXPECT_THAT(imported("a,n\nx,1\ny,0,95\nz,2\n"), HasSubstr(":3: 3 cells under a header of 2"));
  EXPECT_THAT(imported("a;n\nx;0.5\ny;0.7\nz;0,5\n", "--decimal point"),
              HasSubstr(":4: 0,5 in n does not have the column's decimal mark"));
  EXPECT_THAT(imported("a,n\nx,1\nM\xFCller,2\n"), HasSubstr(":3: this is not UTF-8"));
  EXPECT_THAT(imported("a,n\nx,1\n\"y,2\n"), HasSubstr(":3: a quote opens here"));
  EXPECT_THAT(imported("\n"), HasSubstr("holds no table"));
}

TEST_F(Import, AppendingGoesByColumnNameAndIsAllOrNothing) {
  db_.exec("CREATE TABLE m(name TEXT UNIQUE, depth INTEGER, site DEFAULT 'here')");
  EXPECT_EQ(import_into("m", "Depth,NAME\n30,1.50\n"), "kindb: imported 1 row into m, which now has 1\n");
  EXPECT_THAT(import_into("m", "name,depth\nb,1\n1.50,2\n"), HasSubstr(":3: UNIQUE constraint failed"));
  EXPECT_THAT(import_into("m", "name,depth\nb,1\nc,007\n"),
              HasSubstr(":3: depth holds numbers, but here it has '007'"));
  EXPECT_THAT(import_into("m", "name,dept\nb,1\n"), HasSubstr(":1: table m has no column dept"));
  EXPECT_THAT(db_.rows("SELECT * FROM m"), ElementsAre("1.50|30|here"));
}

TEST_F(Import, TextFromAPipeStaysTextInSqlAndInASpreadsheet) {
  ASSERT_EQ(run({built("kindb"), "import", path_, "-", "it's"}, "\"a\"\"`); --\"\n=1+1\n@x\n").err,
            "kindb: imported 2 rows into it's (a\"`); -- TEXT)\n");
  EXPECT_EQ(run({built("kindb"), path_, ".mode csv", "SELECT * FROM \"it's\""}).out,
            "\"a\"\"`); --\"\n\"'=1+1\"\n\"'@x\"\n");
}

TEST_F(Import, OtherEncodingsAreConverted) {
  const std::string latin = "site\tn\r\nZ\xFCrich\t1\r\n", expected = "site|n / 'Z\u00FCrich'|1";
  std::string little = "\xFF\xFE", big = "\xFE\xFF";
  for (const char letter : latin) little += {letter, '\0'}, big += {'\0', letter};
  for (const std::string& content : {little, big, gzip(little)}) EXPECT_EQ(imported(content), expected);
  EXPECT_EQ(imported(latin, "--encoding windows-1252"), expected);
  EXPECT_EQ(imported(little.substr(2), "--encoding utf-16le"), expected);
  EXPECT_EQ(imported(big, "--encoding windows-1252"), expected);
  for (const std::string& content : {latin, little.substr(2)})
    EXPECT_THAT(imported(content), HasSubstr("give --encoding"));
  EXPECT_THAT(imported(little + 'x'), HasSubstr(":3: this is not UTF-16"));
  EXPECT_THAT(imported(latin, "--encoding nonsense"), HasSubstr("--encoding must be"));
}

TEST_F(Import, OnlyAnOrdinaryTableIsReplacedAndOnlyByAWholeFile) {
  import_into("m", "name,n\na,1\n", "--replace"), import_into("m", "name,depth\nb,2\n", "--replace");
  EXPECT_THAT(import_into("m", "name,n\nc,1\nd,2\ne,x\n", "--replace"), HasSubstr("holds numbers"));
  EXPECT_THAT(db_.rows("SELECT * FROM m"), ElementsAre("b|2"));
  db_.exec("CREATE VIRTUAL TABLE refs USING genomes");
  for (const char* table : {"REFS", "refs_rows"})
    EXPECT_THAT(import_into(table, "name,n\na,1\n", "--replace"), HasSubstr("will not be replaced"));
}

}  // namespace
}  // namespace kindb::test
