#include <zlib.h>

#include "engine/io/sources.h"
#include "engine/io/table_reader.h"
#include "engine/sketch/sketcher.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// "title<TAB>sequence<LF>" for each record.
std::string records_of(const std::string& path) {
  std::string all;
  std::vector<char> piece(1000 + SequenceReader::kSlack);
  for (SequenceReader reader(open_bytes(path), path); reader.next_record(); all += '\n') {
    all += reader.title() + '\t';
    while (const size_t count = reader.read(std::span(piece).first(1000))) all.append(piece.data(), count);
  }
  return all;
}

class Reader : public testing::Test {
 protected:
  std::string read(std::string_view content) { return records_of(scratch_.write("input", content)); }
  std::string failure(std::string_view content) {
    return test::error_of([&] { read(content); });
  }

  test::Scratch scratch_;
};

TEST_F(Reader, TheWayAFileWasSavedChangesNothing) {
  for (const std::string_view text :
       {">a one\nACGT\nGG\n>b\nTT\n", ">a one\r\nACGT\r\nGG\r\n>b\r\nTT\r\n", ">a one\rACGT\rGG\r>b\rTT\r",
        "\xEF\xBB\xBF>a one\nACGTGG\n\xEF\xBB\xBF>b\nTT", "\n\n>a one \n\nACGT \n  GG\t\n\n>b\nT T\n\n",
        ";comment\n>a one\n;more\nACGTGG\n>b\nTT\n", "@a one\nACGTGG\n+\n@+@+II\n@b\nTT\n+b\n+@",
        "@a one\r\nACGT\r\nGG\r\n+a one\r\n@III\r\n@I\r\n\r\n@b\r\nTT\r\n+\r\nII \r\n"}) {
    EXPECT_EQ(read(text), "a one\tACGTGG\nb\tTT\n") << text;
    EXPECT_EQ(read(test::gzip(text)), "a one\tACGTGG\nb\tTT\n") << text;
  }
  EXPECT_EQ(read(""), "");
}

TEST_F(Reader, LinesAndLineEndsMayStraddleBuffers) {
  test::Random random(1);
  const std::string bases = test::random_bases(400000, random);
  for (const size_t width : {1, 2, 3, 61, 400000})
    EXPECT_TRUE(read(test::fasta("x", bases, width, "\r\n")) == "x\t" + bases + '\n') << width;
  EXPECT_TRUE(read("@x\n" + bases + "\n+\n" + std::string(bases.size(), '@') + '\n') == "x\t" + bases + '\n');
}

TEST_F(Reader, ReadsEveryGzipMemberAndIgnoresZeroPadding) {
  EXPECT_EQ(read(test::gzip(">a\nAC") + test::gzip("") + test::gzip("GT\n") + std::string(500, 0)), "a\tACGT\n");
}

TEST_F(Reader, NamesTheFileTheLineAndTheCause) {
  EXPECT_THAT(failure("@r\nACGT\n+\nIII\n@s\nAC\n+\nII\n"), HasSubstr("input:4: 3 quality values for 4 bases"));
  EXPECT_THAT(failure("@r\nACGT\n+\nIIII\n@s\nAC"), HasSubstr("input:5: file ends before"));
  EXPECT_THAT(failure("@r\nACGT\n+s\nIIII\n"), HasSubstr("input:3: the title after '+' differs"));
  EXPECT_THAT(failure(">a\nACGT\n>p\nMKVLAAGIEQPLFFE\n"), HasSubstr("input:3: this record is protein"));
  EXPECT_THAT(failure(">a\r\nAC\r\nGT12\r\n"), HasSubstr("input:3: unexpected '1'"));
  EXPECT_THAT(failure(">a\nACGT>b\nAC\n"), HasSubstr("input:2: '>' in the middle"));
  EXPECT_THAT(failure("<!DOCTYPE html>"), HasSubstr("HTML"));
  EXPECT_THAT(failure("My genomes\n>a\nACGT\n"), HasSubstr("input:1: not FASTA or FASTQ"));
  EXPECT_THAT(failure("\xFF\xFE>"), HasSubstr("UTF-16"));
  EXPECT_THAT(failure(">" + std::string(2 << 20, 'x')), HasSubstr("longer than 1 MiB"));
}

TEST_F(Reader, EveryTruncationOrFlippedByteOfAGzipFileIsAnErrorOrHarmless) {
  test::Random random(2);
  const std::string packed = test::gzip(test::fasta("x", test::random_bases(1500, random))), whole = read(packed);
  for (size_t length = 1; length < packed.size(); ++length) EXPECT_NE(failure(packed.substr(0, length)), "") << length;
  for (size_t at = 0; at < packed.size(); ++at) {
    std::string flipped = packed;
    flipped[at] ^= 0x10;
    EXPECT_TRUE(!failure(flipped).empty() || read(flipped) == whole) << at;
  }
  EXPECT_THAT(failure(packed.substr(0, packed.size() - 1)), HasSubstr("truncated"));
  EXPECT_THAT(failure(packed.substr(0, packed.size() - 8) + "1234" + packed.substr(packed.size() - 4)),
              HasSubstr("checksum"));
  EXPECT_THAT(failure(packed + "junk"), HasSubstr("after the gzip data"));
}

TEST_F(Reader, BgzfCutAtABlockBoundaryIsTruncated) {
  const std::string packed = test::bgzf(">a\nACGT");
  EXPECT_EQ(read(packed), "a\tACGT\n");
  EXPECT_THAT(failure(packed.substr(0, packed.size() - 28)), HasSubstr("truncated"));
}

TEST_F(Reader, AgreesWithBiopythonOnTheConformanceFiles) {
  REQUIRE_REFERENCE_DATA();
  for (const auto& row : test::read_table(test::reference_data("fastx/expected.tsv"))) {
    std::string records;
    const std::string error = test::error_of([&] { records = records_of(test::reference_data("fastx/" + row[0])); });
    if (row[1] == "ok") {
      EXPECT_EQ(error, "");
      EXPECT_EQ(crc32(0, reinterpret_cast<const Bytef*>(records.data()), records.size()),
                std::stoul(row[4], nullptr, 16))
          << row[0];
    } else if (!row[0].starts_with("error_qual_")) {  // qualities are not read
      EXPECT_THAT(error, HasSubstr(row[0]));
    }
  }
}

TEST(SourceLists, ADirectoryGivesItsSequenceFilesAtAnyDepthInOrder) {
  const test::Scratch scratch;
  for (const char* name : {"d/b.FNA.GZ", "d/a.fa", "d/sub/c.fq", "d/notes.txt", "d/._a.fa"}) scratch.write(name, "");
  std::filesystem::create_directory_symlink(scratch / "d", scratch / "d/sub/loop");
  EXPECT_THAT(list_source(scratch / "d"),
              ElementsAre(scratch / "d/a.fa", scratch / "d/b.FNA.GZ", scratch / "d/sub/c.fq"));
  EXPECT_THAT(list_source(scratch / "d/[ab].*"), ElementsAre(scratch / "d/a.fa", scratch / "d/b.FNA.GZ"));
}

TEST(SourceLists, AListSavedOnWindowsKeepsItsOrder) {
  const test::Scratch scratch;
  const std::string odd = scratch.write("it's [é].fa", ""), plain = scratch.write("a.fa", "");
  EXPECT_THAT(list_source("@" + scratch.write("list", "\xEF\xBB\xBF\"" + odd + "\"\r\n\r\n# more, in May\r\n" + plain +
                                                          " \r\n" + odd)),
              ElementsAre(odd, plain));
}

TEST(SourceLists, MatchingNothingIsAnError) {
  const test::Scratch scratch;
  scratch.write("d/readme", "");
  const auto failure = [](const std::string& source) {
    return test::error_of([&] { static_cast<void>(list_source(source)); });
  };
  EXPECT_THAT(failure(scratch / "d"), HasSubstr("holds no sequence file"));
  EXPECT_THAT(failure(scratch / "*.fa"), HasSubstr("matches no file"));
  EXPECT_THAT(failure("@" + scratch.write("list", "\nabsent.fa\n")), HasSubstr("list:2: absent.fa: No such file"));
}

TEST(SourceLists, ANameLosesOnlyKnownSuffixes) {
  EXPECT_EQ(name_from_file("bins/bin.12.fa.gz"), "bin.12");
  EXPECT_EQ(name_from_file("GCF_000005845.2.FASTA"), "GCF_000005845.2");
  EXPECT_EQ(name_from_file("reads.txt"), "reads.txt");
}

TEST(TableReader, QuotedCellsSpanLinesAndAnOpenQuoteIsAnError) {
  using testing::ElementsAre;
  TableReader table(
      std::make_unique<PrefixedStream>("\xEF\xBB\xBF\tb \r\n\t\r\n\"x\"\"\r\n\r\n\ty\"\t5\r\n\"open\t1\n2"), "t.tsv");
  EXPECT_THAT(table.head(',').front(), ElementsAre("b"));
  table.start('\t');
  const auto next = [&] {
    const TableReader::Row row = table.next();
    return std::vector(row.begin(), row.end());
  };
  EXPECT_THAT(next(), ElementsAre("", "b"));
  EXPECT_THAT(next(), ElementsAre("x\"\n\n\ty", "5"));
  EXPECT_EQ(test::error_of(next), "t.tsv:6: a quote opens here, and does not close where its cell ends");
}

}  // namespace
}  // namespace kindb
