#include "engine/sketch/sketcher.h"

#include <fmt/format.h>

#include "engine/io/slices.h"
#include "engine/simd/small_hashes.h"
#include "engine/sketch/accumulator.h"
#include "engine/sketch/file_sketches.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"
#include "tests/support/reads.h"

namespace kindb {
namespace {

using testing::HasSubstr;

std::string messy_letters(size_t length, test::Random& random) {
  std::string letters = test::random_bases(length, random);
  const uint64_t rarity = 1 + random() % 400;
  for (char& letter : letters) {
    if (random() % rarity == 0) letter = "NnacgtuURYKMw"[random() % 13];
  }
  return letters;
}

// The plain definition, counts and blacklist included.
Sketch expected_of(const std::vector<std::string>& records, const Recipe& recipe) {
  Sketch sketch(recipe.params);
  const bool plain = recipe.min_count <= 1 && !recipe.blacklist;
  std::map<uint64_t, int> counts;
  for (const std::string& letters : records) {
    const auto gc = std::ranges::count_if(letters, [](char c) { return is_base(c) && base_code(c) % 2 == 1; });
    sketch.stats +=
        {letters.size(), 1, static_cast<uint64_t>(std::ranges::count_if(letters, is_base)), static_cast<uint64_t>(gc)};
    if (plain) test::add_kmers_scalar(letters, recipe.params, sketch.scores);
    KmerWindow window(recipe.params.k);
    for (const char letter : plain ? "" : letters) {
      if (window.push(letter)) ++counts[window.canonical()];
    }
  }
  for (const auto& [kmer, count] : counts) {
    if (count < recipe.min_count || (recipe.blacklist && std::ranges::binary_search(recipe.blacklist->kmers(), kmer)))
      continue;
    const uint64_t hash = hash_kmer(kmer, recipe.params);
    sketch.scores[bucket_of(hash, recipe.params)] =
        std::max(sketch.scores[bucket_of(hash, recipe.params)], score_of(hash, recipe.params));
  }
  return sketch;
}

// Files, and what each must give: a sketch, or an error with some words.
class Files {
 public:
  void add(std::string_view content, const Sketch& expected) { add_file(content, expected, ""); }
  void add_bad(std::string_view content, std::string_view words) { add_file(content, std::nullopt, words); }

  // Returns how many the GPU sketched.
  size_t check(Runtime& runtime, const Recipe& recipe) {
    FileSketches sketches(runtime, samples_, recipe);
    for (size_t i = 0; i < samples_.size(); ++i) {
      std::optional<Sketched> given;
      const std::string error = test::error_of([&] { given = sketches.next(); });
      if (expected_[i]) {
        EXPECT_TRUE(given && given->sketch == *expected_[i])
            << "file " << i << ", " << describe(recipe.params) << ' ' << error;
      } else {
        EXPECT_THAT(error, testing::AllOf(HasSubstr(samples_[i].paths[0]), HasSubstr(words_[i])));
      }
    }
    EXPECT_FALSE(sketches.next());
    return sketches.sketched_on_gpu();
  }

 private:
  void add_file(std::string_view content, std::optional<Sketch> expected, std::string_view words) {
    samples_.push_back({{scratch_.write(fmt::format("{}.fa", samples_.size()), content)}, content.size()});
    expected_.push_back(std::move(expected));
    words_.emplace_back(words);
  }

  test::Scratch scratch_;
  std::vector<Sample> samples_;
  std::vector<std::optional<Sketch>> expected_;
  std::vector<std::string> words_;
};

class Sketching : public test::OnBackend {};
RUN_ON(every_backend, Sketching);

class SmallHashes : public test::OnBackend {};
RUN_ON(every_cpu_target, SmallHashes);

// The loops estimate a hash before they compute it, so the ceiling is put exactly on one of them.
TEST_P(SmallHashes, AreAllFoundUpToTheCeilingItself) {
  test::Random random(1);
  std::vector<uint64_t> found(simd::kMaxWindows + simd::kHashSlack);
  std::vector<uint16_t> offsets(found.size());
  for (int trial = 0; trial < 600; ++trial) {
    const SketchParams params{
        .k = 1 + trial % kMaxK, .hash = trial % 5 == 0 ? HashKind::kBbtools : HashKind::kSplitmix, .seed = random()};
    const size_t length = params.k - 1 + (trial % 7 == 0 ? simd::kMaxWindows : 200 + random() % 2000);
    const std::string letters = trial % 2 == 0 ? test::random_bases(length, random) : messy_letters(length, random);
    std::vector<std::pair<size_t, uint64_t>> expected, given;
    KmerWindow window(params.k);
    for (size_t at = 0; at < length; ++at) {
      if (window.push(letters[at])) expected.emplace_back(at + 1 - params.k, hash_kmer(window.canonical(), params));
    }
    uint64_t ceiling = kNoHash;
    for (int draw = 0; draw < trial % 40 && !expected.empty(); ++draw)
      ceiling = std::min(ceiling, expected[random() % expected.size()].second);
    std::erase_if(expected, [&](const auto& one) { return one.second > ceiling; });
    const size_t count = simd::find_small_hashes(letters, params, ceiling, found.data(), offsets.data());
    for (size_t i = 0; i < count; ++i) {
      if (found[i] <= ceiling) given.emplace_back(offsets[i], found[i]);
    }
    ASSERT_EQ(given, expected) << describe(params);
  }
}

TEST_P(Sketching, EqualsThePlainDefinitionForEveryKAndRaggedLengths) {
  Runtime runtime(settings());
  test::Random random(1);
  for (int k = 1; k <= kMaxK; ++k) {
    const Recipe recipe{{.k = k,
                         .buckets = 256 << k % 6,
                         .exponent = 5 + k / 2 % 2,
                         .hash = k % 2 == 0 ? HashKind::kSplitmix : HashKind::kBbtools,
                         .seed = random()}};
    Files files;
    for (const size_t length : {size_t{0}, size_t(k - 1), size_t(k), 480 + random() % 64, size_t(8191 + k),
                                size_t(8192 + k), 30000 + random() % 999}) {
      const std::vector records{messy_letters(length, random), messy_letters(random() % 40, random)};
      files.add(test::fasta("a > b, long enough to be planned", records[0], 1 + random() % 99) +
                    test::fasta(">", records[1], 7, "\r\n"),
                expected_of(records, recipe));
    }
    EXPECT_EQ(files.check(runtime, recipe), on_gpu() ? 7 : 0);
  }
}

class Ingest : public test::OnBackend {};
RUN_ON(every_device, Ingest);

TEST_P(Ingest, EveryRouteGivesOneSketchAndNamesEveryFault) {
  test::Random random(2);
  Recipe recipe;
  const std::vector records{messy_letters(1'200'000, random), messy_letters(131072 - 25, random), std::string(),
                            messy_letters(900, random)};
  recipe.use(Blacklist::read(std::make_unique<PrefixedStream>(test::fasta("b", records[3])), "list", recipe.params));
  std::string text, one_line_each;
  for (const std::string& letters : records)
    text += test::fasta("contig", letters), one_line_each += test::fasta("contig", letters, SIZE_MAX / 2);
  const Sketch expected = expected_of(records, recipe);
  const std::string packed = test::gzip(text), small = test::fasta("small", records[3] + records[3]);
  Files files;
  for (const std::string& form :
       {text, packed, one_line_each, "\xEF\xBB\xBF" + text, text + ";comment\n\n", packed + std::string(64, 0),
        test::bgzf(text), test::gzip(text.substr(0, 70000)) + test::gzip(text.substr(70000)),
        test::gzip(text.substr(0, text.size() - 1))}) {
    files.add(form, expected);
  }
  // The first member has the last one's trailer.
  files.add(
      test::gzip(small) + test::gzip(">x\nACGTTGCAAGGCTTAACCGGATATCGCGATTA\n") + test::gzip(small),
      expected_of({records[3] + records[3], "ACGTTGCAAGGCTTAACCGGATATCGCGATTA", records[3] + records[3]}, recipe));
  files.add_bad(packed.substr(0, packed.size() / 2), "truncated");
  files.add_bad(std::string(packed).replace(packed.size() - 8, 1, 1, static_cast<char>(packed[packed.size() - 8] ^ 1)),
                "checksum");
  files.add_bad(text + ">p\nMKVLAAGIEQPLFFE\n", "protein");
  files.add_bad(test::gzip(text + "ACGT>next\n"), "'>' in the middle");
  files.add_bad(text + std::string(1, 0), "byte 0x00");
  for (const auto decompression : {Decompression::kCpu, Decompression::kAuto}) {
    for (const size_t memory : {size_t{1} << 20, size_t{1} << 30}) {
      Runtime runtime({.device = settings().device, .threads = 3, .memory = memory, .decompression = decompression});
      EXPECT_EQ(files.check(runtime, recipe), on_gpu() ? 8 : 0);
    }
  }
}

TEST_P(Ingest, LanesOnTwoDevicesKeepTheFilesInOrder) {
  test::Random random(5);
  Files files;
  for (int file = 0; file < 200; ++file) {
    const std::string letters = test::random_bases(2000, random), text = test::fasta("a", letters);
    files.add(file % 2 == 0 ? text : test::gzip(text), expected_of({letters}, {}));
  }
  Runtime runtime({.device = settings().device, .gpu_numbers = {0, 0}, .threads = 3});
  EXPECT_EQ(files.check(runtime, {}), on_gpu() ? 200 : 0);
}

TEST_P(Ingest, DamagedGzipFilesAreNamedAndSpoilNoOthers) {
  test::Random random(3);
  Files files;
  for (int file = 0; file < 120; ++file) {
    const std::string letters = test::random_bases(40000, random);
    std::string packed = test::gzip(test::fasta("a", letters));
    if (file % 2 == 0) {
      files.add(packed, expected_of({letters}, {}));
      continue;
    }
    packed[10 + random() % (file % 4 == 1 ? 40 : packed.size() - 20)] ^= static_cast<char>(1 + random() % 255);
    files.add_bad(packed, "");
  }
  Runtime runtime(settings());
  files.check(runtime, {});
}

TEST(MinCount, DropsExactlyTheRarerKmersInAnyOrderAndAcrossSlices) {
  test::Random random(4);
  const std::string genome = test::random_bases(8000, random);
  std::vector<std::string> reads;
  std::string fastq, wrapped;
  while (reads.size() < 1500) {
    const std::string& read = reads.emplace_back(test::mutated(genome.substr(random() % 7900, 100), 0.02, random));
    const std::string qualities = (reads.size() % 2 == 0 ? "@" : "+") + std::string(99, 'I');
    fastq += fmt::format("@r\n{}\n+\n{}\n", read, qualities);
    // Here a cut is often guessed wrongly.
    wrapped += fmt::format("@r\n{}\n{}\n+\n@{}\nIIII\n+{}\n", read.substr(0, 50), read.substr(50), std::string(49, 'I'),
                           std::string(45, 'I'));
  }
  for (const int min_count : {1, 2, 3, 12}) {
    const Recipe recipe{.params = {.buckets = 512}, .min_count = min_count};
    Files files;
    for (const std::string& form : {fastq, wrapped, test::gzip(fastq), test::bgzf(fastq)})
      files.add(form, expected_of(reads, recipe));
    for (const int threads : {1, 3}) {
      Runtime runtime({.device = DeviceChoice::kCpu, .threads = threads, .memory = 1 << 20});
      files.check(runtime, recipe);
    }
  }
}

TEST(MinCount, ChosenByCoverageIsTheSameWhetherOrNotReadsAreCountedSparingly) {
  test::Random random(6);
  const Recipe recipe{.params = {.buckets = 8192}, .min_count = Recipe::kByCoverage};
  const std::string background = test::random_bases(340'000, random), virus = test::random_bases(20'000, random);
  Files files;
  // The virus's k-mers are too few for a sparing count to reach one in each bucket.
  for (const int copies : {1, 12}) {
    std::string letters = background;
    for (int copy = 0; copy < copies; ++copy) letters += 'N' + virus;
    Accumulator sparing = Accumulator::sparing(recipe, static_cast<double>(letters.size()));
    sparing.add(letters);
    EXPECT_EQ(sparing.counted_enough(), copies == 1);
    const std::string fastq = fmt::format("@r\n{}\n+\n{}\n", letters, std::string(letters.size(), 'I'));
    Sketch expected = sketch_text(">r\n" + (copies == 1 ? letters : virus), recipe.params);
    expected.stats = sketch_text(fastq, recipe.params).stats;
    files.add(fastq, expected);
  }
  Runtime runtime({.device = DeviceChoice::kCpu, .threads = 2});
  files.check(runtime, recipe);
}

class DeepReads : public test::OnBackend {
 protected:
  Sketched sketch_of(const std::string& fastq) {
    Runtime runtime(settings());
    return FileSketches(runtime, {{{dir_.write("reads.fq", fastq)}, fastq.size()}}, {}).next({}).value();
  }

  test::Scratch dir_;
  test::Random random_{7};
  std::string virus_ = test::random_bases(1500, random_);
};
RUN_ON(every_device, DeepReads);

TEST_P(DeepReads, LoseTheirRecurringErrors) {
  const std::string fastq = test::MockReads{}.add(virus_, 800).mates[0];
  const Sketched sketched = sketch_of(fastq);
  EXPECT_EQ(sketched.sketch.scores, sketch_text(virus_ + virus_, SketchParams()).scores);
  EXPECT_GT(sketched.min_count, 10);
  EXPECT_EQ(sketch_text(fastq, SketchParams()), sketched.sketch);
}

TEST_P(DeepReads, KeepAFaintOrganismThatErrorsCannotExplain) {
  // One has too many k-mers for that, and the other too many of the reads.
  for (const auto [virus_depth, bases, depth] : {std::array{200, 35'000, 3}, {1000, 90'000, 12}}) {
    test::MockReads reads{.errors = 0};
    reads.add(virus_, virus_depth).add(test::random_bases(bases, random_), depth);
    EXPECT_EQ(sketch_of(reads.mates[0]).min_count, 3) << virus_depth;
  }
}

TEST(MinCount, IsRefusedRatherThanGuessedWhenAlmostNothingRepeats) {
  if (test::kSanitized) GTEST_SKIP() << "too slow under a sanitizer";
  test::Random random(5);
  Accumulator accumulator({.params = {.buckets = 8192}, .min_count = 2}, /*reads=*/true);
  accumulator.add(test::random_bases(9'000'000, random));
  EXPECT_THAT(test::error_of([&] { static_cast<void>(accumulator.finish()); }), HasSubstr("lower min_count"));
}

TEST(Slices, JoinUpToTheWholeFile) {
  const test::Scratch scratch;
  test::Random random(6);
  const std::string text = test::fasta("a", test::random_bases(300000, random)) +
                           test::fasta("b", test::random_bases(2'500'000, random), SIZE_MAX / 2);
  for (const std::string& form : {text, test::bgzf(text)}) {
    const Slices slices(scratch.write("x", form), {}, 100000);
    ASSERT_GT(slices.size(), 20);
    std::string joined, buffer;
    for (size_t slice = 0; slice < slices.size(); ++slice) joined += slices.read(slice, buffer);
    EXPECT_TRUE(joined == text);
  }
  EXPECT_EQ(Slices(scratch.write("x", test::gzip(text)), {}, 100000).size(), 0);
}

TEST(SketchText, BothStrandsGiveOneSketch) {
  test::Random random(7);
  const std::string bases = test::random_bases(20000, random);
  EXPECT_EQ(sketch_text(bases, SketchParams()), sketch_text(test::reverse_complement(bases), SketchParams()));
}

}  // namespace
}  // namespace kindb
