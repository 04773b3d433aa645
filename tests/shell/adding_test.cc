// What `add` takes from a folder, and what it does with files that it has seen before.
#include <fcntl.h>
#include <unistd.h>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Adding : public testing::Test {
 protected:
  // Runs in the scratch directory.
  Finished add(const std::string& words, std::string_view input = "") {
    std::vector<std::string> line{"env", "-C", scratch_ / ".", built("kindb"), "add", "x.kindb"};
    std::ranges::move(split(words, ' '), std::back_inserter(line));
    return run(line, input);
  }
  [[nodiscard]] Rows rows(std::string_view sql) const { return Db(scratch_ / "x.kindb").rows(sql); }
  std::string genome(std::string_view title = "x") { return fasta(title, random_bases(600, random_)); }
  std::string genbank() {
    return fmt::format("LOCUS       x 60 bp\nORIGIN\n        1 {}\n//\n", random_bases(60, random_));
  }

  Scratch scratch_;
  Random random_{1};
};

TEST_F(Adding, AFolderGivesEachGenomeOnceByItsContentAndCountsTheRest) {
  for (const char* name :
       {"a.fna", "a.fsa", "a.ffn", "a.fna.bak", "b.contigs", "bin.1", "bin.2", "only.ffn", ".c.part"})
    scratch_.write(fmt::format("in/{}", name), genome());
  for (const char* name : {"in/a.gbk", "in/d.gb"}) scratch_.write(name, genbank());
  for (const char* name : {"in/d.faa", "in/proteins.fa"}) scratch_.write(name, fasta("p", "MKVLAAGIEQPLFFE"));
  scratch_.write("in/e.gff", "##gff-version 3\n##FASTA\n" + genome());
  scratch_.write("in/f.gff", "##gff-version 3\n");
  scratch_.write("in/notes.md", "> A quote, in English.\n");
  scratch_.write("in/reads.sam", "@HD\tVN:1.6\n");
  EXPECT_THAT(add("in").err,
              AllOf(HasSubstr("passed over 8 files"), HasSubstr("in/proteins.fa"), HasSubstr("added 7 genomes")));
  EXPECT_THAT(rows("SELECT name FROM genomes"), ElementsAre("a", "b.contigs", "bin.1", "bin.2", "d", "e", "only"));
  EXPECT_THAT(add("in/proteins.fa").err, HasSubstr("this record is protein"));
  scratch_.write("in/page.fa", "<html>");
  EXPECT_THAT(add("in").err, HasSubstr("did a download fail?"));
}

// Closing any descriptor of a file would drop the process's locks on it.
TEST_F(Adding, AFileThatTheProcessHasOpenIsNotLookedInto) {
  scratch_.write("in/a.fa", genome());
  const int held = open(scratch_.write("in/held", genome()).c_str(), O_RDONLY | O_CLOEXEC);
  EXPECT_THAT(Db().rows("SELECT name FROM source_files(?)", scratch_ / "in"), ElementsAre("a"));
  close(held);
  EXPECT_THAT(Db().rows("SELECT name FROM source_files(?)", scratch_ / "in"), ElementsAre("a", "held"));
}

TEST_F(Adding, NcbisFoldersGiveOneGenomeAnAssemblyWithItsAccession) {
  for (const char* name : {"GCF_000000001.1/GCF_000000001.1_A1_genomic.fna", "GCF_000000001.1/rna.fna",
                           "GCF_000000001.1/cds_from_genomic.fna", "GCA_000000002.12/cds_from_genomic.fna",
                           "flat/GCF_000000003.1_A3_genomic.fna", "flat/GCF_000000003.1_A3_rna_from_genomic.fna",
                           "flat/GCF_000000003.1_A3_assembly_structure/chr1.fna", "flat/mine.fa"})
    scratch_.write(fmt::format("in/{}", name), genome());
  for (const char* name : {"in/GCF_000000001.1/genomic.gbff", "in/GCA_000000002.12/genomic.gbff"})
    scratch_.write(name, genbank());
  EXPECT_THAT(add("in").err, HasSubstr("passed over 6 files"));
  EXPECT_THAT(rows("SELECT name, accession FROM genomes"),
              ElementsAre("GCA_000000002.12|GCA_000000002.12", "GCF_000000001.1_A1_genomic|GCF_000000001.1",
                          "GCF_000000003.1_A3_genomic|GCF_000000003.1", "mine|NULL"));
  const Db db(scratch_ / "x.kindb");
  db.exec("UPDATE genomes SET name = 'n' || g.i FROM (SELECT 2 AS i) g WHERE id = g.i");
  EXPECT_EQ(db.one("SELECT name FROM genomes WHERE accession = 'GCF_000000001.1'"), "n2");
  EXPECT_THAT(db.error("UPDATE genomes SET accession = 'GCF_999999999.1'"), HasSubstr("cannot be set"));
  EXPECT_THAT(add("in --filter host").err, HasSubstr("added 9 files"));
}

TEST_F(Adding, ExtractsAreLeftOutBesideARenamedOrSplitAssembly) {
  for (const char* name :
       {"GCF_000000001.1/chr1.fna", "GCF_000000001.1/rna.fna", "GCF_000000001.1/cds_from_genomic.fna",
        "GCF_000000002.1.fna", "GCF_000000002.1_A2_cds_from_genomic.fna", "GCF_000000003.1_cds_from_genomic.fna"})
    scratch_.write(fmt::format("in/{}", name), genome());
  EXPECT_THAT(add("in").err, HasSubstr("passed over 3 files"));
  EXPECT_THAT(rows("SELECT name FROM genomes"),
              ElementsAre("chr1", "GCF_000000002.1", "GCF_000000003.1_cds_from_genomic"));
}

TEST_F(Adding, APoolThatLostItsFirstFileHasChanged) {
  for (const char* name : {"s/a.fa", "s/b.fa", "other/s/c.fa"}) scratch_.write(name, genome());
  add("s --sample-from folder");
  std::filesystem::remove(scratch_ / "s/a.fa");
  EXPECT_THAT(add("other --sample-from folder --replace").err, HasSubstr("would both be named"));
  EXPECT_THAT(add("s --sample-from folder").err, HasSubstr("has changed"));
  add("s --sample-from folder --replace");
  EXPECT_THAT(rows("SELECT name, contigs FROM genomes"), ElementsAre("s|1"));
}

TEST_F(Adding, ASheetPoolsNeitherAGroupsFolderNorAReference) {
  for (const char* name : {"in/a.fa", "in/b.fa"}) scratch_.write(name, genome());
  scratch_.write("groups.csv", "sample,group,file\nA,in,in/a.fa\n");
  scratch_.write("folders.csv", "sample,folder\nboth,in\n");
  add("@groups.csv");
  add("@folders.csv");
  EXPECT_THAT(rows("SELECT name, contigs FROM genomes"), ElementsAre("A|1", "both|2"));
  scratch_.write("a.fq", "@r\nACGT\n+\nIIII\n");
  scratch_.write("references.csv", "sample,reads,reference\nA,a.fq,in/a.fa\n");
  EXPECT_THAT(add("@references.csv").err, HasSubstr("both FASTQ and FASTA"));
}

TEST_F(Adding, RecordsThatShareANameAllSurvive) {
  scratch_.write("in/a.fa", genome("Contig 1") + genome("Contig 2") + genome("Contig#2"));
  scratch_.write("in/b.fa", genome("Contig 1") + genome("Contig 2"));
  const Rows names{"Contig", "Contig#2", "Contig#2#2", "Contig#b", "Contig#2#b"};
  add("in --per-record --table at_once");
  EXPECT_EQ(rows("SELECT name FROM at_once"), names);
  add("in/a.fa --per-record --table genomes");
  EXPECT_THAT(add("in --per-record").err, HasSubstr("b.fa names Contig again; that one is called Contig#b"));
  std::filesystem::rename(scratch_ / "in", scratch_ / "moved");
  EXPECT_THAT(add("moved --per-record --replace").err, HasSubstr("added 0 genomes"));
  EXPECT_EQ(rows("SELECT name FROM genomes WHERE path LIKE '%/moved/%'"), names);
}

TEST_F(Adding, ReplacingAFileRemovesTheRecordsThatItLost) {
  const std::string kept = genome("x");
  scratch_.write("m.fa", kept + genome("y"));
  scratch_.write("other.fa", genome("z"));
  add("m.fa other.fa --per-record");
  scratch_.write("m.fa", kept + ">w\nAC12\n");
  EXPECT_EQ(add("m.fa --per-record --replace --keep-going").status, 1);
  scratch_.write("m.fa", kept);
  EXPECT_THAT(add("m.fa --per-record").err, HasSubstr("kept 1 genome that m.fa no longer has: y"));
  EXPECT_THAT(rows("SELECT name FROM genomes ORDER BY 1"), ElementsAre("x", "y", "z"));
  EXPECT_THAT(add("m.fa --per-record --replace").err, HasSubstr("removed 1 genome"));
  EXPECT_THAT(rows("SELECT name FROM genomes ORDER BY 1"), ElementsAre("x", "z"));
}

TEST_F(Adding, AChangeThatOnlyTheStoredSequenceShowsIsAChange) {
  std::string bases = random_bases(300'000, random_);
  bases[1000] = 'A';
  scratch_.write("original.fa", fasta("x", bases));
  scratch_.write("x.fa", fasta("x", bases));
  add("x.fa --store-sequences --buckets 256");
  const Rows sketch = rows("SELECT hex(sketch) FROM genomes");
  scratch_.write("x.fa", fasta("retitled", bases));
  EXPECT_THAT(add("x.fa").err, HasSubstr("added 0 genomes"));
  bases[1000] = 'T';
  scratch_.write("x.fa", fasta("x", bases));
  EXPECT_THAT(add("x.fa").err, HasSubstr("x.fa has changed"));
  EXPECT_THAT(add("x.fa --replace --store-sequences").err, HasSubstr("stored 1 sequence"));
  EXPECT_EQ(rows("SELECT hex(sketch) FROM genomes"), sketch);
  std::filesystem::remove(scratch_ / "x.fa");
  EXPECT_THAT(rows(fmt::format("SELECT snps FROM genome_search('genomes', '{}')", scratch_ / "original.fa")),
              ElementsAre("1"));
}

TEST_F(Adding, APanelHasAFilterForEachGoodFileAndNoOther) {
  scratch_.write("in/bad.fa", genome("early") + ">a\nACGT12\n");
  scratch_.write("in/good.fa", genome("record"));
  EXPECT_EQ(add("in --filter * --keep-going").status, 1);
  EXPECT_EQ(add("in --filter * --keep-going --per-record").status, 1);
  for (const char* name : {"x,y.fa", "x_y.fa"}) scratch_.write(name, genome());
  EXPECT_THAT(add("x,y.fa x_y.fa --filter *").err, HasSubstr("would make filters of one name"));
  EXPECT_THAT(rows("SELECT name FROM kindb_tables ORDER BY 1"), ElementsAre("good", "record"));
}

TEST_F(Adding, MovedTouchedAndChangedFilesFollowOneRuleInEveryKindOfTable) {
  namespace fs = std::filesystem;
  struct Kind {
    std::string flags, suffix, files_table, content_sql;
    std::function<std::string()> content;
  };
  const auto cdr3 = [&] { return "cdr3\nCASS" + random_bases(12, random_) + "F\n"; };
  for (const Kind& kind :
       {Kind{" --table g", ".fa", "g", "SELECT id, sketch FROM g", [&] { return genome(); }},
        Kind{" --filter f", ".fa", "f", "SELECT id, filter_fraction('f', ?) FROM f", [&] { return genome(); }},
        Kind{" --receptors r", ".tsv", "r_files", "SELECT id, cdr3 FROM r", cdr3}}) {
    SCOPED_TRACE(kind.flags);
    const std::string a = "/a" + kind.suffix, b = "/b" + kind.suffix, first_b = kind.content();
    const auto content = [&] {
      const Db db(scratch_ / "x.kindb");
      return kind.files_table == "f" ? db.rows(kind.content_sql, first_b) : db.rows(kind.content_sql);
    };
    const auto paths = [&] { return rows("SELECT path FROM " + kind.files_table + " ORDER BY 1"); };
    scratch_.write("old" + a, kind.content());
    scratch_.write("old" + b, first_b);
    add("old" + kind.flags);
    const Rows before = content();

    fs::rename(scratch_ / "old", scratch_ / "new");
    const auto touched = fs::last_write_time(scratch_ / ("new" + a)) + std::chrono::seconds(5);
    fs::last_write_time(scratch_ / ("new" + a), touched);
    EXPECT_THAT(add("new" + kind.flags).err, HasSubstr("added 0"));
    EXPECT_EQ(content(), before);
    EXPECT_THAT(paths(), ElementsAre(scratch_ / ("new" + a), scratch_ / ("new" + b)));
    // Were it read again, this would be refused.
    const std::string text = read_file(scratch_ / ("new" + a));
    fs::last_write_time(scratch_.write("new" + a, std::string(text.size(), '\1')), touched);
    EXPECT_THAT(add("new" + kind.flags).err, HasSubstr("2 files already there"));
    scratch_.write("new" + a, text);

    for (const std::string folder : {"new", "newer"}) {
      fs::rename(scratch_ / "new", scratch_ / folder);
      scratch_.write(folder + b, kind.content());
      EXPECT_THAT(add(folder + kind.flags).err, HasSubstr(b + " has changed since it was added"));
      EXPECT_EQ(add(folder + kind.flags + " --replace").status, 0);
      EXPECT_THAT(paths(), ElementsAre(scratch_ / (folder + a), scratch_ / (folder + b)));
      EXPECT_THAT(content(), AllOf(testing::SizeIs(2), testing::Ne(before)));
      EXPECT_THAT(add(folder + kind.flags).err, HasSubstr("2 files already there"));
    }
    fs::remove_all(scratch_ / "newer");
  }
  EXPECT_THAT(rows("SELECT * FROM kindb_check"), testing::IsEmpty());
}

TEST_F(Adding, AFilterIsRebuiltWholeOrLeftAsItWas) {
  const std::string kept = random_bases(100, random_), other = genome();
  scratch_.write("a.fa", genome());
  scratch_.write("b.fa", other);
  add("a.fa b.fa --filter f -k 21");
  Db(scratch_ / "x.kindb").exec(fmt::format("INSERT INTO f(sequence) VALUES ('{}')", kept));
  const std::string next = genome();
  scratch_.write("a.fa", next);
  std::filesystem::remove(scratch_ / "b.fa");
  EXPECT_THAT(add("a.fa --filter f --replace").err,
              AllOf(HasSubstr("built again from all of its files"), HasSubstr("b.fa")));
  const auto fractions = [&] {
    return Db(scratch_ / "x.kindb")
        .one(
            "SELECT k, filter_fraction('f', ?), filter_fraction('f', ?), filter_fraction('f', ?) FROM filter_info('f')",
            next, other, kept);
  };
  EXPECT_EQ(fractions(), "21|0.0|1.0|1.0");
  scratch_.write("b.fa", other);
  EXPECT_EQ(add("a.fa --filter f --replace").status, 0);
  EXPECT_EQ(fractions(), "21|1.0|1.0|1.0");
}

TEST_F(Adding, KeepGoingAndAFailedFirstRunAreAlikeInEveryKindOfTable) {
  scratch_.write("in/a.fa", ">a\nACGT12\n");
  scratch_.write("in/b.fa", genome());
  scratch_.write("in/a.tsv", "cdr3\nCASSF\nCAS1F\n");
  scratch_.write("in/b.tsv", "cdr3\nCASSF\n");
  for (const std::string flags : {" --table g", " --filter f", " --receptors r"}) {
    EXPECT_EQ(add("in" + flags).status, 1);
    EXPECT_THAT(rows(fmt::format("SELECT name FROM kindb_tables WHERE name = '{}'", flags.back())), testing::IsEmpty());
    EXPECT_THAT(add("in --keep-going" + flags).err,
                AllOf(HasSubstr("skipped "), HasSubstr("added 1 "), HasSubstr("1 file could not")));
  }
  EXPECT_THAT(add("- in/a.fa --keep-going --filter piped", genome()).err, HasSubstr("added 1 file"));
}

}  // namespace
}  // namespace kindb::test
