#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb::test {
namespace {

TEST(LongRecord, IsRefusedWithTheMemoryThatThenSuffices) {
  const Scratch scratch;
  Random random(1);
  const std::string host = random_bases(3000, random), catalogue = scratch / "x.kindb";
  ASSERT_EQ(
      run({built("kindb"), "add", catalogue, "--filter", "host", scratch.write("host.fa", fasta("host", host))}).status,
      0);
  // After the first batch, so that slices meet it too.
  const std::string reads = scratch.write("reads.fa", fasta("a", random_bases(300000, random)) + fasta("b", host) +
                                                          fasta("chromosome", std::string(2 << 20, 'A')));
  const auto screen = [&](const std::string& memory) {
    return run({built("kindb"), "screen", catalogue, reads, "--matched", scratch / "out.fa", "--memory", memory});
  };
  EXPECT_THAT(screen("16M").err, testing::HasSubstr("2097152 letters needs 20 MiB"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "out.fa"));
  EXPECT_EQ(screen("20M").status, 0);
  EXPECT_EQ(read_file(scratch / "out.fa"), fasta("b", host));
}

}  // namespace
}  // namespace kindb::test
