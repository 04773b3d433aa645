// Finding what a repertoire table's columns hold. The tables are made up.
#include <fmt/ranges.h>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RepertoireColumns : public testing::Test {
 protected:
  // Those columns of a file's rows, or the error.
  [[nodiscard]] Rows read(std::string_view text, std::string_view columns = "cdr3, v, j, count, locus",
                          std::string_view chosen = "") const {
    Rows rows;
    const std::string error = error_of([&] {
      rows = db_.rows(fmt::format("SELECT {} FROM repertoire_files(?) WHERE columns = ?", columns),
                      scratch_.write("s.tsv", text), chosen);
    });
    return error.empty() ? rows : Rows{error};
  }
  [[nodiscard]] Rows warnings() const { return db_.rows("SELECT message FROM kindb_warnings"); }
  [[nodiscard]] Finished shell(std::vector<std::string> words) const {
    words.insert(words.begin(), {"env", "-C", scratch_ / ".", built("kindb")});
    return run(words);
  }

  Scratch scratch_;
  Db db_;
};

TEST_F(RepertoireColumns, NamesInAnySpellingAndOrderGiveOneReceptor) {
  const std::array<std::vector<std::string>, 5> names{{
      {"CDR3 (amino acid)", "aaSeqImputedCDR3", "JUNCTION.AA", "cdr3_b_aa", "tcr", "Translation"},
      {"bestVGene", "V segments", "TRBV_gene", "vb", "variable"},
      {"bestJHit", "J_chains", "TRBJ", "jb", "joining"},
      {"Read_count", "CloneSize", "copies", "Sum (Templates)", "n_cells", "UMIs"},
      {"cdr3_length", "v_score", "cell_type", "clone"},
  }};
  const std::array<std::string, 5> values{"CASSLGF", "TRBV27*01", "TCRBJ02-07", "23", "7"};
  Random random(1);
  std::array order{0, 1, 2, 3, 4};
  for (int trial = 0; trial < 100; ++trial) {
    std::ranges::shuffle(order, random);
    std::vector<std::string> header;
    std::vector<std::string> row;
    for (const int column : order) {
      header.push_back(names[column][random() % names[column].size()]);
      row.push_back(values[column]);
    }
    const char* separator = std::array{"\t", ",", ";"}[trial % 3];
    const std::string text = fmt::format("{}{}\n{}\n", trial % 4 == 0 ? "# CDR3 table, by me\n" : "",
                                         fmt::join(header, separator), fmt::join(row, separator));
    ASSERT_THAT(read(text), ElementsAre("CASSLGF|TRBV27|TRBJ2-7|23|TRB")) << text;
  }
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(RepertoireColumns, AListOfGenesGivesItsFirst) {
  for (const std::string genes : {"TRBV6-5+TRBV6-6", "TRBV6-5/TRBV6-6", "TRBV6-5.None.TRBJ2-2", "TRBV6-5_TRBJ2-2"})
    EXPECT_THAT(read("cdr3,v\nCASSLGF," + genes, "v"), ElementsAre("TRBV6-5")) << genes;
}

TEST_F(RepertoireColumns, JunctionsOutweighAVagueName) {
  EXPECT_THAT(read("Amino Acids,identity\nGILGFVFTL,CASSLGF+TCRBV27-01+TCRBJ02-07\n"),
              ElementsAre("CASSLGF|TRBV27|TRBJ2-7|1|TRB"));
  EXPECT_THAT(read("trimmed,other\nASSLGQ,GILGFVFTL\nASRLGQ,NLVPMVATV\nASTLGQ,CASTLGQF\n", "cdr3"),
              ElementsAre("CASSLGQF", "CASRLGQF", "CASTLGQF"));
  EXPECT_THAT(read("match,x\nCASSLGF,a\nunproductive,b\nCASRLGF,c\n", "cdr3"), ElementsAre("CASSLGF", "CASRLGF"));
}

TEST_F(RepertoireColumns, ATableWithoutAHeaderLosesNoRow) {
  EXPECT_THAT(read("CASSLGF\tTRBV27\t4\nCASRLGF\tTRBV9\t2\n"),
              ElementsAre("CASSLGF|TRBV27|NULL|1|TRB", "CASRLGF|TRBV9|NULL|1|TRB"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("--column 'count=3'")));
  EXPECT_THAT(read("CASSLG,4\nCASRLGF,2\nCASTLGF,1\n", "cdr3, count", "count=2"),
              ElementsAre("CASSLG|4", "CASRLGF|2", "CASTLGF|1"));
  EXPECT_THAT(read("\"cdr3\"\t\"count\"\n\"1\"\t\"CASSLGF\"\t4\n", "cdr3, count"), ElementsAre("CASSLGF|4"));
  EXPECT_THAT(read("\"cdr3\" \"count\"\n\"1\" \"CASSLGF\" 4\n", "cdr3, count"), ElementsAre("CASSLGF|4"));
  EXPECT_THAT(read("TCR\nCASSLGF\n", "cdr3"), ElementsAre("CASSLGF"));
  EXPECT_THAT(read("ASSLGQ\nCASSLGF\nCASRLGF\n", "cdr3"), ElementsAre("ASSLGQ", "CASSLGF", "CASRLGF"));
}

TEST_F(RepertoireColumns, AnUnusedColumnThatLooksUsefulIsNamed) {
  for (const auto& [text, choice] : std::map<std::string, std::string>{
           {"cdr3,count_day0\nCASSLGF,5\n", "count=count_day0"},
           {"cdr3,freq\nCASSLGF,0.5\n", "count=freq"},
           {"cdr3,count,copies\nCASSLGF,5,6\n", "count=copies"},
           {"cdr3,match\nCASSLGF,CAWSVGF\n", "cdr3=match"},
           {"cdr3,v,v.segm\nCASSLGF,TRBV9,TRBV27\n", "v=v.segm"},
           {"cdr3,well_barcode\nCASSLGF,A1\n", "cell=well_barcode"},
           {"cdr3,subject:condition\nCASSLGF,a:x\nCASSLGF,b:x\n", "repertoire=subject:condition"}}) {
    static_cast<void>(read(text));
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("--column '" + choice + "'"))) << text;
    static_cast<void>(read(text, "cdr3", choice));
    EXPECT_THAT(warnings(), IsEmpty()) << text;
  }
  static_cast<void>(
      read("junction_aa,cdr3_aa,v_gene,v_resolved,v_family,templates,reads\nCASSLGF,ASSLG,TCRBV05-04,TCRBV05-04*01,"
           "TCRBV05,2,90\n"));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(RepertoireColumns, ChosenColumnsSettleAnyTable) {
  const std::string text = "cdr3,\"x, y\",p,q,r,s,t,count\nCAWSVGF,CWF,V1,J1,4,c1,heavy,9\n";
  EXPECT_THAT(read(text, "repertoire, cdr3, v, j, count, locus, cell",
                   "cdr3=x, y,v=p, j=Q,count=r,cell=s,locus=t,repertoire=count"),
              ElementsAre("9|CWF|V1|J1|4|IGH|c1"));
  EXPECT_THAT(read(text, "cdr3, v, count, cell", "cdr3=cdr3,cdr3=x, y,v=q,v=p,count="),
              ElementsAre("CAWSVGF|J1|1|s:1", "CWF|V1|1|s:1"));
  EXPECT_THAT(read(text, "cdr3", "count=n"), ElementsAre(HasSubstr("s.tsv: has no column 'n'; it has cdr3, x, y, p")));
  EXPECT_THAT(read("CASSLGF\n", "cdr3", "count=n"), ElementsAre(HasSubstr("has no column 'n'")));
  EXPECT_THAT(read(text, "cdr3", "d=p"), ElementsAre(HasSubstr("'d=p' is not ROLE=NAME")));
}

TEST_F(RepertoireColumns, EveryVerbTakesColumnsAndAnEncoding) {
  scratch_.write("own.csv", "who,x,n\nZo\xEB,AWF,2\nZo\xEB,AWF,3\n");
  scratch_.write("ref.csv", "cdr3\nAWF\n");
  const auto with_options = [&](std::vector<std::string> words) {
    words.insert(words.end(),
                 {"--column", "cdr3=x", "--column", "count=n", "--column", "repertoire=who", "--encoding", "cp1252"});
    return shell(words).out;
  };
  EXPECT_EQ(with_options({"neighbors", "own.csv", "--other", "ref.csv", "--count"}), "2\n");
  EXPECT_EQ(with_options({"overlap", "own.csv"}), "#\tZoë\nZoë\t25\n");
  EXPECT_EQ(with_options({"add", "x.kindb", "--receptors", "tcr", "own.csv"}), "");
  EXPECT_EQ(shell({"overlap", "x.kindb"}).out, "#\tZoë\nZoë\t25\n");
  EXPECT_THAT(shell({"overlap", "x.kindb", "--column", "cdr3=x"}).err, HasSubstr("--columns needs files"));
}

TEST_F(RepertoireColumns, MissingEndResiduesAreRecognisedFromTheValues) {
  for (const std::string header : {"", "cdr3\n", "CDR3b\n", "trimmed\n"})
    EXPECT_THAT(read(header + "ASSLGQAYEQY\nSARDGNEQF\n", "cdr3"), ElementsAre("CASSLGQAYEQYF", "CSARDGNEQFF"))
        << header;
  EXPECT_THAT(read(fmt::to_string(fmt::join(Rows(8, "ASSLGQYF"), "\n")), "DISTINCT cdr3"), ElementsAre("CASSLGQYF"));
  EXPECT_THAT(read("ARDYYGMDV\n", "cdr3"), ElementsAre("CARDYYGMDVW"));
  EXPECT_THAT(read("cdr3_aa,v_call\nASSLG,TRBV9\nASRLG,TRBV9\nCASTLGF,TRBV9\nCSYAGSF,IGLV2-23\nASSLG,TRBV9\n", "cdr3"),
              ElementsAre("CASSLGF", "CASRLGF", "CASTLGF", "CCSYAGSFF", "CASSLGF"));
  EXPECT_THAT(read("GILGFVFTL\nNLVPMVATV\n", "cdr3"), ElementsAre("GILGFVFTL", "NLVPMVATV"));
}

TEST_F(RepertoireColumns, ARowsChainsShareACellThatNoOtherRowHas) {
  const Rows expected{"CAVRDF|TRAV3|TRA|4|s:1", "CASSLF|TRBV9|TRB|4|s:1", "CASRLF|TRBV2|TRB|2|NULL"};
  for (const char* text : {"CDR3b,TRBV,CDR3a,TRAV,count\nCASSLF,TRBV9,CAVRDF,TRAV3,4\nCASRLF,TRBV2,NA,NA,2\n",
                           "cdr3_alpha,cdr3_beta,vb,va,umis\nCAVRDF,CASSLF,TRBV9,TRAV3,4\n,CASRLF,TRBV2,,2\n",
                           "cdr3_1,v_1,cdr3_2,v_2,count\nCAVRDF,TRAV3,CASSLF,TRBV9,4\n,,CASRLF,TRBV2,2\n",
                           "frequency,cdr3s_aa,v\n4,TRA:CAVRDF;TRB:CASSLF,TRAV3;TRBV9\n2,TRB:CASRLF,TRBV2\n"})
    EXPECT_EQ(read(text, "cdr3, v, locus, count, cell"), expected) << text;
  for (const std::string header : {"CDRH3,CDRL3", "HCDR3,LCDR3"})
    EXPECT_THAT(read(header + "\nARDYYGMDV,QQYNSYPLT\n", "cdr3, cell"),
                ElementsAre("CARDYYGMDVW|s:1", "CQQYNSYPLTF|s:1"));
  EXPECT_THAT(read(",cdr3,umis\nAAACCTGAGATAGCAT-1,CASSLF,9\n", "cell, count"), ElementsAre("AAACCTGAGATAGCAT-1|1"));
}

TEST_F(RepertoireColumns, CountsAreReadAsTheirColumnWritesThem) {
  EXPECT_THAT(read("cdr3,count\nCASF,\"1,500\"\nCASF,\"1,234,567\"\n", "count"), ElementsAre("1500", "1234567"));
  EXPECT_THAT(read("cdr3,cloneCount\nCASF,12.6\nCASF,2.125\n", "count"), ElementsAre("13", "2"));
  EXPECT_THAT(read("cdr3,count\nCASF,0.25\n"), ElementsAre(HasSubstr("holds frequencies")));
}

TEST_F(RepertoireColumns, ASampleColumnDividesAFileButNeverPoolsTwo) {
  std::string sorted = "subject,cdr3\n";
  for (int row = 0; row < 150; ++row) sorted += row < 149 ? "a,CASSLF\n" : "b,CASSLF\n";
  scratch_.write("in/both.csv", sorted);
  for (const char* day : {"in/day0.csv", "in/day7.csv"}) scratch_.write(day, "subject,cdr3\nc,CASSLF\n");
  const auto both_ways = [&](std::string_view rest) {
    return std::array{fmt::format("SELECT DISTINCT repertoire FROM repertoire_files('{}') {}", scratch_ / "in", rest),
                      fmt::format("SELECT DISTINCT a FROM repertoire_overlap('{}', 0) {}", scratch_ / "in", rest)};
  };
  for (const std::string& select : both_ways("")) EXPECT_THAT(db_.rows(select), ElementsAre("a", "b", "day0", "day7"));
  scratch_.write("in/later.csv", sorted);
  for (const std::string& select : both_ways(""))
    EXPECT_THAT(db_.error(select), HasSubstr("--column 'repertoire=subject'"));
  EXPECT_THAT(shell({"add", "x.kindb", "--receptors", "tcr", "in"}).err, HasSubstr("--column 'repertoire=subject'"));
  for (const std::string& select : both_ways("WHERE columns = 'repertoire=subject'"))
    EXPECT_THAT(db_.rows(select), ElementsAre("a", "b", "c"));
}

TEST_F(RepertoireColumns, SideFilesInAFolderArePassedOverInOneWarning) {
  scratch_.write("in/metadata.txt", "Sample\tAge\nd0\t31\n");
  scratch_.write("in/samples.txt", "control\ntreated\n");
  scratch_.write("in/usage.csv", "gene,count,cdr3_length\nTRBV9,4,14\n");
  EXPECT_THAT(shell({"neighbors", "in"}).err, HasSubstr("no file has CDR3s"));
  EXPECT_THAT(shell({"add", "x.kindb", "--receptors", "tcr", "in"}).err, HasSubstr("no file has CDR3s"));
  scratch_.write("in/d0.csv", "cdr3\nCASSLF\nCASRLF\n");
  EXPECT_THAT(db_.rows("SELECT repertoire FROM repertoire_files(?)", scratch_ / "in"), ElementsAre("d0", "d0"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("passed over 3 files without CDR3s")));
  EXPECT_EQ(shell({"neighbors", "in", "--count"}).out, "1\n");
  for (int time = 0; time < 2; ++time) EXPECT_EQ(shell({"add", "x.kindb", "--receptors", "tcr", "in"}).status, 0);
  EXPECT_THAT(shell({"neighbors", "in/metadata.txt"}).err, HasSubstr("has no CDR3 column"));
}

TEST_F(RepertoireColumns, KeepGoingLeavesOutTheWholeOfABadFile) {
  scratch_.write("in/a.csv", "cdr3\nCASSLF\nCAS1F\n");
  scratch_.write("in/b.csv", "cdr3\nCASSLF\nCASRLF\n");
  EXPECT_THAT(db_.rows("SELECT repertoire FROM repertoire_files(?) WHERE keep_going = 1", scratch_ / "in"),
              ElementsAre("b", "b"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("a.csv:3")));
  const Finished pairs = shell({"neighbors", "in", "--keep-going"});
  EXPECT_EQ(pairs.status, 1);
  EXPECT_THAT(pairs.out, testing::EndsWith("cdr3\n1\t2\t1\tCASSLF\tCASRLF\n"));
  EXPECT_EQ(shell({"add", "x.kindb", "--receptors", "tcr", "in", "--keep-going"}).status, 1);
  EXPECT_EQ(shell({"neighbors", "x.kindb"}).out, pairs.out);
}

TEST_F(RepertoireColumns, TheOtherCdrsAreNoCdr3s) {
  EXPECT_THAT(read("A1,A2,A3,B1,B2,B3\nDRGSQS,IYSNGD,AVMDSNYQLI,SGDLS,YYNGEE,ASSVGQGYEQY\n", "cdr3, locus"),
              ElementsAre("CAVMDSNYQLIF|TRA", "CASSVGQGYEQYF|TRB"));
}

TEST_F(RepertoireColumns, GenesMayBeginWithTheirSpecies) {
  EXPECT_THAT(read("CDR3(pep),V,J,copy\nASSVGQGYEQY,hTRBV9,hTRBJ2-7,44\nASSLGQGYEQF,hTRBV5-1,hTRBJ2-1,4\n"),
              ElementsAre("CASSVGQGYEQYF|TRBV9|TRBJ2-7|44|TRB", "CASSLGQGYEQFF|TRBV5-1|TRBJ2-1|4|TRB"));
}

TEST_F(RepertoireColumns, IndividualsAreNotPooledInSilence) {
  for (const std::string name : {"Mouse", "individual", "orig.ident"}) {
    EXPECT_THAT(read("cdr3," + name + "\nCASSLGF,a\nCASSQGF,b\n", "repertoire"), ElementsAre("s", "s"));
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("'" + name + "' looks like samples")));
  }
}

}  // namespace
}  // namespace kindb::test
