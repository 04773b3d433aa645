#include "engine/sketch/sketcher.h"

#include "engine/cuda/gpu.h"
#include "engine/sketch/file_sketches.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb {
namespace {

class Sketching : public test::OnBackend {};
RUN_ON(every_backend, Sketching);

std::string messy_letters(size_t length, test::Random& random) {
  std::string letters = test::random_bases(length, random);
  const uint64_t rarity = 1 + random() % 400;
  for (char& letter : letters) {
    if (random() % rarity == 0) letter = "NnacgtuURYKM-"[random() % 13];
  }
  return letters;
}

TEST_P(Sketching, EqualsThePlainDefinitionForEveryKAndRaggedLengths) {
  Runtime runtime(settings());
  test::Random random(1);
  for (int k = 1; k <= kMaxK; ++k) {
    for (const HashKind hash : {HashKind::kSplitmix, HashKind::kBbtools}) {
      const SketchParams params{
          .k = k, .buckets = 256 << random() % 6, .exponent = 5 + k % 2, .hash = hash, .seed = random()};
      const auto sketcher = on_gpu() ? runtime.choose_gpu(0, 0)->make_sketcher(params) : make_cpu_sketcher(params);
      for (const size_t length : {size_t{0}, size_t(k - 1), size_t(k), 32 + random() % 300, size_t(8191 + k),
                                  size_t(8192 + k), 40000 + random() % 999}) {
        const std::string letters = messy_letters(length, random);
        std::vector<Score> expected(params.buckets);
        add_kmers_scalar(letters, params, expected);
        sketcher->add(letters);
        ASSERT_EQ(sketcher->take(), expected) << describe(params) << ", length " << length;
      }
    }
  }
}

TEST_P(Sketching, FilesComeInOrderAndNoKmerSpansRecordsOrIsLostBetweenPieces) {
  const test::Scratch scratch;
  test::Random random(2);
  std::vector<std::string> paths;
  std::vector<Sketch> expected;
  for (const size_t longest : {1'200'000, 0, 100, 70000}) {
    Sketch& sketch = expected.emplace_back(SketchParams{.buckets = 8192});
    std::string text;
    for (const size_t length : {longest, longest / 7, std::min<size_t>(longest, 65536 - 25), size_t{3}}) {
      const std::string letters = messy_letters(length, random);
      text += test::fasta("contig", letters, 1 + random() % 100);
      add_kmers_scalar(letters, sketch.params, sketch.scores);
      ++sketch.stats.contigs;
      sketch.stats.bases += length;
      sketch.stats.acgt += std::ranges::count_if(letters, is_base);
      sketch.stats.gc += std::ranges::count_if(letters, [](char c) { return is_base(c) && base_code(c) % 2 == 1; });
    }
    paths.push_back(scratch.write(std::to_string(longest), paths.size() % 2 == 0 ? text : test::gzip(text)));
  }
  Runtime runtime(settings());
  FileSketches files(runtime, paths, expected[0].params);
  for (const Sketch& sketch : expected) EXPECT_TRUE(files.next().value().sketch == sketch);
  EXPECT_FALSE(files.next());
}

TEST(SketchText, BothStrandsGiveOneSketch) {
  test::Random random(3);
  const std::string bases = test::random_bases(20000, random);
  EXPECT_EQ(sketch_text(bases, {}), sketch_text(test::reverse_complement(bases), {}));
}

}  // namespace
}  // namespace kindb
