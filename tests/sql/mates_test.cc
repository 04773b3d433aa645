// Which files are mates, index reads or one sample, to screening and to sketching alike.
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "engine/io/compress.h"
#include "engine/io/read_names.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Mates : public testing::Test {
 protected:
  Mates() { db_.exec("SELECT kindb_set('device', 'cpu'); CREATE VIRTUAL TABLE host USING kmer_filter"); }

  // `title` has {} for the read's number.
  std::string reads(std::string_view title, int count = 6, size_t length = 60) {
    std::string text;
    for (int read = 1; read <= count; ++read)
      text += fmt::format("@{}\n{}\n+\n{}\n", fmt::format(fmt::runtime(title), read), random_bases(length, random_),
                          std::string(length, 'I'));
    return text;
  }
  void write(const std::string& name, const std::string& text) const {
    scratch_.write("in/" + name, name.ends_with(".gz") ? gzip(text) : text);
  }

  // Each sample's name and files, as sketching sees them. Screening must count the same samples.
  Rows samples(const std::string& source = "", std::string_view sample_from = "file") {
    const std::string from = source.empty() ? scratch_ / "in" : source;
    EXPECT_EQ(
        db_.rows("SELECT sample, reads FROM filter_split('host', ?) WHERE sample_from = ?", from, sample_from),
        db_.rows("SELECT name, contigs FROM sketch_files(?) WHERE paired = 1 AND sample_from = ?", from, sample_from));
    warnings();
    return db_.rows(
        "SELECT name || ':' || (SELECT group_concat(replace(value, ?, ' '), '') FROM json_each(files)) FROM "
        "source_files(?) WHERE paired = 1 AND sample_from = ?",
        scratch_ / "in/", from, sample_from);
  }
  Rows warnings() { return db_.rows("SELECT * FROM kindb_warnings"); }
  Rows mates_within(std::string_view text) {
    return db_.rows("SELECT DISTINCT mate FROM filter_screen('host', ?)", scratch_.write("one", text));
  }

  Scratch scratch_;
  Db db_;
  Random random_{1};
};

TEST_F(Mates, FilesWhoseReadNamesAgreeAreMatesWhateverTheyAreCalled) {
  write("a_R1_val_1.fq.gz", reads("a{}"));
  write("a_R2_val_2.fq.gz", reads("a{}"));
  write("b_z.txt", reads("b{} 1:N:0"));
  write("b_a.txt", reads("b{} 2:N:0"));
  write("c_1.fq", reads("c{}/1:UMI"));
  write("c_3.fq", reads("c{}/3:UMI"));
  write("left/d.fq", reads("d{}"));
  write("right/d.fq", reads("d{}"));
  EXPECT_THAT(samples(), ElementsAre("a: a_R1_val_1.fq.gz a_R2_val_2.fq.gz", "b: b_z.txt b_a.txt", "c: c_1.fq c_3.fq",
                                     "d: left/d.fq right/d.fq"));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Mates, EveryCompressionAndReadLengthIsSeenInto) {
  for (const size_t length : {30, 150, 300, 5000}) {
    for (const auto how : {Compression::kGzip, Compression::kZstd, Compression::kBzip2}) {
      write("s_a.fq", compress(reads("r{} 1:N:0", 20, length), how) + compress("", how));
      write("s_b.fq.gz", reads("r{} 2:N:0", 20, length));
      EXPECT_THAT(db_.rows("SELECT name FROM source_files(?) WHERE paired = 1", scratch_ / "in"), ElementsAre("s"))
          << length;
    }
  }
}

TEST_F(Mates, APairKeepsAllOfItsNameButTheMark) {
  int run = 0;
  for (const auto& [first, second] : {std::pair{"gut_day1F", "gut_day1R"},
                                      {"gut_day2R1", "gut_day2R2"},
                                      {"liver1", "liver2"},
                                      {"skin.pair1.cut", "skin.pair2.cut"}}) {
    ++run;
    for (const std::string name : {first, second}) write(name + ".fq", reads(fmt::format("run{}:{{}}", run)));
  }
  EXPECT_THAT(samples(), ElementsAre("gut_day1: gut_day1F.fq gut_day1R.fq", "gut_day2: gut_day2R1.fq gut_day2R2.fq",
                                     "liver: liver1.fq liver2.fq", "skin: skin.pair1.cut.fq skin.pair2.cut.fq"));
}

TEST_F(Mates, MaskedOrEmptyFirstReadsMakeNeitherACopyNorAnIndex) {
  const std::string masked = fmt::format("@a\n{0}\n+\n{0}\n@b\n{0}\n+\n{0}\n", std::string(35, 'N'));
  for (const char* name : {"masked_F.fq", "masked_R.fq"}) write(name, masked + reads("m{}"));
  write("trimmed_F.fq", "@c\n\n+\n\n" + reads("t{}"));
  write("trimmed_R.fq", reads("c", 1) + reads("t{}"));
  EXPECT_THAT(samples(), ElementsAre("masked: masked_F.fq masked_R.fq", "trimmed: trimmed_F.fq trimmed_R.fq"));
}

TEST_F(Mates, MatesOfOneNameKeepTheirFoldersWhenWritten) {
  for (const char* name : {"R1/s.fq", "R2/s.fq"}) write(name, reads("r{}"));
  EXPECT_THAT(
      db_.rows("SELECT reads FROM filter_split('host', ?) WHERE unmatched_to = ?", scratch_ / "in", scratch_ / "out/"),
      ElementsAre("12"));
  for (const std::string name : {"R1/s.fq", "R2/s.fq"})
    EXPECT_EQ(read_file(scratch_ / ("out/" + name)), read_file(scratch_ / ("in/" + name)));
}

TEST_F(Mates, ScreeningShowsNamesakesByTheirPaths) {
  for (const char* name : {"a/s/reads.fq", "b/s/reads.fq", "c/other.fq"}) write(name, reads(std::string(name) + "{}x"));
  const auto names = [&](std::string_view rule) {
    return db_.rows("SELECT replace(sample, ?, '') FROM filter_split('host', ?) WHERE sample_from = ?",
                    scratch_ / "in/", scratch_ / "in", rule);
  };
  EXPECT_THAT(names("file"), ElementsAre("a/s/reads.fq", "b/s/reads.fq", "other"));
  EXPECT_THAT(names("folder"), ElementsAre("a/s", "b/s", "c"));
}

TEST_F(Mates, FilesThatOnlyLookLikeMatesAreNot) {
  write("chunk_1.fq", reads("x{}", 2, 2000));
  write("chunk_2.fq", reads("y{}", 2, 2000));
  const std::string raw = reads("r{}");
  write("copy.fq", raw);
  write("copy.trimmed.fq", raw);
  write("longer.fq", reads("{}", 70));
  write("shorter.fq", reads("{}", 69));
  write("one.fq", reads("s{}/1"));
  write("other.fq", reads("s{}/1"));
  write("u_R1.fq", reads("u{}x"));
  write("u_R2.fq", reads("v{}x"));
  write("v_R1.fq", "");
  write("v_R2.fq", reads("w{}"));
  EXPECT_EQ(samples().size(), 12);
  EXPECT_THAT(warnings(),
              ElementsAre(HasSubstr("v_R2.fq: read without mates, since the file that is named as their mates")));
}

TEST_F(Mates, SamplesWithTheSameReadNamesPairByTheirPaths) {
  Rows expected;
  for (int sample = 10; sample < 50; ++sample) {
    const bool marked = sample % 2 == 0;
    const std::string first = fmt::format("s{}_{}.fq", sample, marked ? "R1" : "fwd"),
                      second = fmt::format("s{}_{}.fq", sample, marked ? "R2" : "rev");
    write(first, reads("read{}", 2));
    write(second, reads("read{}", 2));
    expected.push_back(fmt::format("s{}: {} {}", sample, first, second));
  }
  for (const char* name : {"z_10", "z_11", "z_20"}) {
    write(fmt::format("{}.fq", name), reads("read{}", 2));
    expected.push_back(fmt::format("{0}: {0}.fq", name));
  }
  EXPECT_EQ(samples(), expected);
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("several files have the same read names")));
}

TEST_F(Mates, IndexReadsAreNoSampleAndOrphansJoinTheirPair) {
  for (const char* name : {"a_R1_001.fq", "a_R3_001.fq"}) write(name, reads("a{}"));
  for (const char* name : {"a_I1_001.fq", "a_R2_001.fq"}) write(name, reads("a{}", 6, 8));
  write("drop_R1.fq", reads("d{}", 6, 20));
  write("drop_R2.fq", reads("d{}"));
  for (const char* name : {"t_1P.fq", "t_2P.fq"}) write(name, reads("t{}"));
  write("t_1U.fq", reads("u{}"));
  write("t.fq", reads("v{}"));
  EXPECT_THAT(samples(), ElementsAre("a: a_R1_001.fq a_R3_001.fq", "drop: drop_R1.fq drop_R2.fq",
                                     "t: t_1P.fq t_2P.fq t.fq t_1U.fq"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("passed over 2 files")));
}

TEST_F(Mates, PipesAndDamagedFilesPairByName) {
  write("a_R1.fq", reads("a{}"));
  write("a_R2.fq", "<html>");
  EXPECT_THAT(db_.rows("SELECT name FROM sketch_files(?) WHERE paired = 1 AND keep_going = 1", scratch_ / "in"),
              IsEmpty());
  for (const char* name : {"p_1.fq", "p_2.fq"}) ASSERT_EQ(mkfifo((scratch_ / name).c_str(), 0600), 0);
  const std::jthread writer([&, text = reads("p{}")] {
    for (const char* name : {"p_1.fq", "p_2.fq"}) std::ofstream(scratch_ / name) << text;
  });
  EXPECT_THAT(db_.rows("SELECT DISTINCT sample, mate FROM filter_screen('host', ?)", scratch_ / "p_*.fq"),
              ElementsAre("p|1", "p|2"));
}

TEST_F(Mates, OnlyReadsAreInterleaved) {
  const auto records = [&](std::initializer_list<const char*> titles, size_t length = 60) {
    std::string text;
    for (const char* title : titles) text += fasta(title, random_bases(length, random_));
    return text;
  };
  for (const std::string& contigs :
       {records({"Contig 1", "Contig 2"}), records({"Contig 1", "Contig 2", "Contig 3", "Contig 4"}),
        records({"c/1", "c/2", "c/3", "c/4"}), records({"c/1", "c/2"}, 5000),
        records({"a x", "a y", "b x", "b y"}, 5000), reads("movie/{}/ccs"), reads("SRR7.{}"), reads("Read {}")})
    EXPECT_THAT(mates_within(contigs), ElementsAre("NULL")) << contigs.substr(0, 20);
  for (const std::string& pairs : {records({"a/1", "a/2"}), records({"a 1", "a 2", "b 1", "b 2"}), reads("r/{}", 2),
                                   reads("q/{}#0", 2) + reads("r/{}#0", 2), reads("SRR7.1.{}", 2)})
    EXPECT_THAT(mates_within(pairs), ElementsAre("1", "2")) << pairs.substr(0, 20);
  EXPECT_FALSE(are_mates("r/2", "r/1"));
  EXPECT_FALSE(are_mates("r/10", "r/20"));
  EXPECT_FALSE(are_mates("read1", "read2"));
}

TEST_F(Mates, AFolderOrASheetPoolsASample) {
  for (const char* name : {"gut/L1_R1.fq", "gut/L1_R2.fq"}) write(name, reads("a{}"));
  for (const char* name : {"gut/L2_R1.fq", "gut/L2_R2.fq"}) write(name, reads("b{}"));
  write("skin/L1_R1.fq", reads("c{}"));
  const Rows expected{"gut: gut/L1_R1.fq gut/L1_R2.fq gut/L2_R1.fq gut/L2_R2.fq", "skin: skin/L1_R1.fq"};
  EXPECT_EQ(samples("", "folder"), expected);
  const auto sheet = [&](std::string_view text) {
    return '@' + scratch_.write("sheet", fmt::format(fmt::runtime(text), scratch_ / "in"));
  };
  for (const char* text :
       {"sample,fastq_1,fastq_2,note\ngut,{0}/gut/L1_R1.fq,{0}/gut/L1_R2.fq,x\nskin,{0}/skin/L1_R1.fq,NA,\ngut,{0}/gut/"
        "L2_R1.fq,{0}/gut/L2_R2.fq,\n",
        "\xEF\xBB\xBFRun 7;\r\n;\r\nFile;Sample ID\r\n\"{0}/gut/*\";gut\r\n#{0}/old.fq;gut\r\n{0}/skin;skin\r\n",
        "gut\t{0}/gut\nskin\t{0}/skin\n"})
    EXPECT_EQ(samples(sheet(text)), expected) << text;
  for (const auto& [text, cause] : {std::pair{"sample,file\na,{0}/gut\nb,{0}/none\n", "sample b: "},
                                    {"sample,file\na,{0}/gut\nb,\n", "names no file"},
                                    {"sample,file\na,{0}/gut\n,{0}/skin\n", "sheet:3: this row names no sample"},
                                    {"gut,{0}/gut\nGut.,{0}/skin\n", "gut and Gut. may be one sample"},
                                    {"g1,{0}/gut\n\uFF47\uFF11,{0}/skin\n", "may be one sample"},
                                    {"Zo\u00EB,{0}/gut\nZoe\u0308,{0}/skin\n", "may be one sample"},
                                    {"a,{0}/gut\nb,{0}/gut\n", "is given to both a and b"},
                                    {"{0}/gut/L1_R1.fq\t{0}/gut/L1_R2.fq\n", "begins each row with its sample"}})
    EXPECT_THAT(db_.error(fmt::format("SELECT * FROM source_files('{}')", sheet(text))), HasSubstr(cause));

  EXPECT_THAT(db_.rows("SELECT reads FROM filter_split('host', ?)", scratch_ / "in"), ElementsAre("30"));
  EXPECT_THAT(
      db_.rows("SELECT sample, reads FROM filter_split('host', ?) WHERE sample_from = 'folder' AND unmatched_to = ?",
               scratch_ / "in", scratch_ / "out/"),
      ElementsAre("gut|24", "skin|6"));
  for (const std::string name : {"gut/L2_R2.fq", "skin/L1_R1.fq"})
    EXPECT_EQ(read_file(scratch_ / ("out/" + name)), read_file(scratch_ / ("in/" + name)));
  EXPECT_THAT(db_.error(fmt::format("SELECT * FROM filter_split('host', '{}') WHERE unmatched_to = '{}'",
                                    sheet("..,{0}/gut\n"), scratch_ / "out/")),
              HasSubstr("cannot be the name of a folder"));
}

}  // namespace
}  // namespace kindb::test
