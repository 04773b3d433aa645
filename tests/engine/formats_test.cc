// A sequence gives one sketch in whatever wrapping it comes, on every device.
#include <fmt/format.h>

#include "engine/io/compress.h"
#include "engine/sketch/file_sketches.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb {
namespace {

using testing::HasSubstr;

std::string as_genbank(std::string_view head, std::string_view bases, std::string_view line_end = "\n") {
  std::string text =
      fmt::format("{0}{1}FEATURES  Location/Qualifiers{1}     source  1..9{1}ORIGIN      ", head, line_end);
  for (size_t at = 0; at < bases.size(); at += 10) {
    if (at % 60 == 0) text += fmt::format("{}{:9}", line_end, at + 1);
    text += fmt::format(" {}", bases.substr(at, 10));
  }
  return fmt::format("{0}{1}//{1}", text, line_end);
}

class Formats : public test::OnBackend {
 protected:
  std::vector<Sketched> sketches_of(std::string_view content, bool per_record = false) {
    // So little memory cuts these files into slices.
    Runtime runtime({.device = settings().device, .threads = 3, .memory = 1 << 20});
    FileSketches files(runtime, {{{scratch_.write("input.fa", content)}, content.size()}}, {}, per_record);
    std::vector<Sketched> all;
    while (auto one = files.next()) all.push_back(std::move(*one));
    return all;
  }
  Sketch sketch_of(std::string_view content) { return sketches_of(content).at(0).sketch; }
  std::string failure(std::string_view content) {
    return test::error_of([&] { sketch_of(content); });
  }

  test::Scratch scratch_;
  test::Random random_{1};
  std::string first_ = test::random_bases(150001, random_), second_ = test::random_bases(77, random_);
  std::string fasta_ = test::fasta("a", first_) + test::fasta("b", second_);
};
RUN_ON(every_device, Formats);

TEST_P(Formats, GapsInFastaAreNoPartOfTheSequence) {
  std::string gapped = "--";
  for (const char base : first_)
    gapped += base + std::string(random_() % 9 == 0 ? random_() % 40 : 0, "-."[random_() % 2]);
  gapped.insert(1000, 200000, '-');
  const std::string text = test::fasta("a-1.2", gapped) + test::fasta("b", second_ + "...");
  for (const std::string& form : {text, test::gzip(text)}) EXPECT_TRUE(sketch_of(form) == sketch_of(fasta_));
  EXPECT_EQ(sketch_of("@r\nAC.T\n+\nIIII\n").stats.bases, 4);
}

TEST_P(Formats, GenbankAndGffGiveTheirFastasSketch) {
  const std::string genbank = as_genbank("LOCUS       one 150001 bp DNA\nVERSION     X1.2  GI:7", first_) + '\n' +
                              as_genbank("LOCUS       two 77 bp\r\nVERSION", second_, "\r\n");
  const std::string features = "##gff-version 3\na\tx\tCDS\t1\t9\t.\t+\t0\tNote=5'->3'\n";
  const std::string gff = features + "##FASTA\n" + fasta_;
  for (const std::string& form :
       {genbank, test::gzip(genbank), "\xEF\xBB\xBF" + genbank, gff, test::gzip(gff), features + fasta_})
    EXPECT_TRUE(sketch_of(form) == sketch_of(fasta_)) << form.substr(0, 9);
  const std::vector<Sketched> records = sketches_of(genbank, /*per_record=*/true);
  EXPECT_EQ(records.at(0).name.value_or("") + ' ' + records.at(1).name.value_or(""), "X1.2 two");

  EXPECT_THAT(failure(genbank.substr(0, 5000)), HasSubstr("truncated"));
  EXPECT_THAT(failure(genbank.substr(0, 50)), HasSubstr("truncated"));
  EXPECT_THAT(failure(genbank + fasta_), HasSubstr("expected LOCUS"));
  EXPECT_THAT(failure("LOCUS x\nCONTIG join(A:1..9)\n//\n" + genbank),
              HasSubstr(":1: this GenBank record has no sequence"));
  EXPECT_THAT(failure(as_genbank("LOCUS p 15 aa", "mkvlaagieqplffe")), HasSubstr("protein"));
  EXPECT_THAT(failure(features), HasSubstr("no ##FASTA section"));
}

TEST_P(Formats, OnlyFastqMayLackTheEndBlockOfBgzf) {
  const auto without_end = [](std::string_view text) {
    const std::string packed = test::bgzf(text);
    return packed.substr(0, packed.size() - 28);
  };
  std::string fastq;
  for (size_t at = 0; at < 150000; at += 100) fastq += fmt::format("@r\n{0}\n+\n{0}\n", first_.substr(at, 100));
  EXPECT_TRUE(sketch_of(without_end(fastq)) == sketch_of(fastq));
  EXPECT_THAT(failure(without_end(fastq.substr(0, fastq.size() - 9))), HasSubstr("quality values"));
  EXPECT_THAT(failure(without_end(fasta_)), HasSubstr("truncated"));
}

TEST_P(Formats, ZstdMayBeginWithAnySkippableFrame) {
  const std::string text = test::fasta("b", second_);
  for (char kind = 0x50; kind < 0x60; ++kind) {
    const std::string skippable = kind + std::string("\x2a\x4d\x18\x02\0\0\0hi", 9);
    EXPECT_TRUE(sketch_of(skippable + compress(text, Compression::kZstd)) == sketch_of(text));
  }
}

TEST_P(Formats, AnArchiveIsNamedAsOne) {
  scratch_.write("a.fa", fasta_);
  const std::string tar = test::run({"tar", "-C", scratch_ / ".", "-cf", "-", "a.fa"}).out;
  for (const std::string& form : {tar, test::gzip(tar), compress(tar, Compression::kZstd)})
    EXPECT_THAT(failure(form), HasSubstr("this is a tar archive; unpack it"));
  EXPECT_THAT(failure("7z\xBC\xAF\x27\x1C"), HasSubstr("7z archive"));
  EXPECT_EQ(failure('>' + std::string(256, ' ') + "ustar\nACGT\n"), "");
}

}  // namespace
}  // namespace kindb
