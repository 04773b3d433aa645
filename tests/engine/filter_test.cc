#include "engine/filter/filter.h"

#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb::test {
namespace {

Filter with_text(const Filter& filter, std::string_view text, int threads = 3) {
  Runtime runtime({.threads = threads});
  SequencePacker packer(filter.options().params);
  SequenceReader reader = SequenceReader::of_text(text, filter.options().params.alphabet);
  packer.add(reader);
  return filter.with({{packer.bytes}}, runtime);
}

double hit_rate(const Filter& filter, std::string_view letters) {
  const simd::HitCounts counts = simd::count_marks(filter.mark(letters));
  return static_cast<double>(counts.hits) / static_cast<double>(counts.kmers);
}

bool read_matches(const Filter& filter, std::string_view read) {
  const std::vector<uint8_t> marks = filter.mark(read);
  return filter.matches(read, marks, simd::count_marks(marks));
}

// A third is diverged copies of one element with a poly-A tail, like a primate's genome.
std::string repetitive_genome(size_t length, Random& random) {
  const std::string element = random_bases(280, random);
  std::string genome;
  while (genome.size() < length)
    genome += random_bases(600, random) + mutated(element, 0.1, random) + std::string(random() % 60, 'A');
  return genome;
}

class Filtering : public OnBackend {};
RUN_ON(every_cpu_target, Filtering);

TEST_P(Filtering, BitsAndHitsEqualThePlainDefinitionAndNoKmerIsMissed) {
  Random random(1);
  for (int trial = 0; trial < count_from_environment("KINDB_TRIALS", 12); ++trial) {
    const bool dna = trial % 4 != 3;
    const int k = trial == 0 ? 31 : 4 + static_cast<int>(random() % (dna ? 28 : 9));
    const int s = k - static_cast<int>(random() % (std::min(k / 2, 7) + 1));
    const FilterParams params = trial == 0 ? FilterParams()
                                           : filter_params(dna ? Alphabet::kDna : Alphabet::kProtein, k, s,
                                                           1 + random() % s, 4 + 4 * (random() % 4));
    SCOPED_TRACE(testing::Message() << "k " << k << ", s " << params.s << ", m " << params.m << ", hashes "
                                    << params.hashes);
    const auto make_letters = [&](size_t length) {
      const std::string_view alphabet = dna ? "ACGTacgtUu" : "ACDEFGHIKLMNPQRSTVWYacdeUO";
      std::string letters;
      while (letters.size() < length) {
        if (random() % 200 == 0) letters.append(1 + random() % 40, dna ? 'N' : 'X');
        letters += alphabet[random() % alphabet.size()];
      }
      return letters;
    };
    const std::string reference = make_letters(2000 + random() % 3000);
    const Filter filter =
        with_text(Filter({params, 0.01}), fasta("short", reference.substr(0, k - 1)) + fasta("long", reference));
    const FilterLayer& layer = filter.layers()[0];
    const std::vector<FilterBlock> blocks = layer.copy_blocks();
    const FilterView view = layer.view_of(blocks.data(), params);

    const auto is_kmer = [&](std::string_view text, size_t at) {
      return std::ranges::all_of(text.substr(at, k),
                                 [&](char letter) { return is_letter_of(params.alphabet, letter); });
    };
    std::vector<FilterBlock> plain(blocks.size());
    for (size_t block = 0; block < blocks.size(); ++block)
      plain[block] = blocks[block].overflows() ? kOverflowingBlock : FilterBlock{};
    for (size_t at = 0; at + k <= reference.size(); ++at) {
      if (!is_kmer(reference, at)) continue;
      const KmerBits kmer = bits_of_kmer(&reference[at], params);
      for (int word = 0; word < 4; ++word) plain[view.block_of(kmer)].words[word] |= kmer.bits.words[word];
    }
    ASSERT_TRUE(plain == blocks);

    const std::string other = make_letters(random() % 2500) + reference.substr(0, 100);
    const std::vector<uint8_t> marks = filter.mark(other);
    for (size_t end = 0; end < other.size(); ++end) {
      const bool whole = end + 1 >= static_cast<size_t>(k) && is_kmer(other, end + 1 - k);
      ASSERT_EQ(marks[end], !whole                               ? 0
                            : view.contains(&other[end + 1 - k]) ? simd::kIsKmer | simd::kIsHit
                                                                 : simd::kIsKmer)
          << end;
    }
    EXPECT_EQ(hit_rate(filter, reference), 1);
    std::string opposite(reference.rbegin(), reference.rend());
    for (char& letter : opposite) letter = is_base(letter) ? "TGAC"[base_code(letter)] : letter;
    EXPECT_TRUE(!dna || hit_rate(filter, opposite) == 1);
    EXPECT_EQ(simd::count_marks(filter.mark(reference.substr(0, k - 1))).kmers, 0);
  }
}

// Stored filters depend on these.
TEST(FilterDefinition, KnownKmersSetKnownBits) {
  const KmerBits kmer = bits_of_kmer("GGGCGGCGACCTCGCGGGTTTTCGCTATTTA", {});
  EXPECT_EQ(kmer.place, 1558050973U);
  EXPECT_EQ(kmer.overflow_place, 4259079893U);
  EXPECT_THAT(kmer.bits.words, testing::ElementsAre(562950087648256, 562949970468864, 274878963776, 36028805609226240));
}

TEST(FilterRate, IsAsStatedAndStaysWithinTheLimitAsInsertsGoOn) {
  Random random(2);
  const std::string unrelated = random_bases(3'000'000, random);
  Filter filter(FilterOptions{});
  std::string all;
  for (const size_t length : {500'000, 3000, 300'000, 200'000, 1'500'000}) {
    const std::string more = random_bases(length, random);
    filter = with_text(filter, more);
    all += 'N' + more;
    EXPECT_LE(filter.rate(), 0.001);
    EXPECT_NEAR(std::log(hit_rate(filter, unrelated) / filter.rate()), 0, std::log(1.2)) << all.size();
    EXPECT_NEAR(filter.kmers(), all.size(), 0.05 * all.size());
  }
  EXPECT_EQ(filter.layers().size(), 3);
  EXPECT_EQ(hit_rate(filter, all), 1);
}

TEST(FilterRate, HoldsForRepeatsAndShortMinimizersWhateverTheThreads) {
  Random random(3);
  const std::string unrelated = random_bases(2'000'000, random);
  for (const auto& [m, genome] :
       {std::pair{19, repetitive_genome(1'500'000, random)}, {7, random_bases(300'000, random)}}) {
    const Filter empty({filter_params(Alphabet::kDna, 31, 28, m)}), filter = with_text(empty, genome);
    EXPECT_NE(filter.layers()[0].summary().overflow_blocks, 0);
    EXPECT_LE(filter.rate(), 0.001);
    EXPECT_NEAR(std::log(hit_rate(filter, unrelated) / filter.rate()), 0, std::log(1.3));
    EXPECT_EQ(hit_rate(filter, reverse_complement(genome)), 1);
    EXPECT_TRUE(with_text(empty, genome, 1).layers()[0].copy_blocks() == filter.layers()[0].copy_blocks());
    const std::string more = mutated(genome.substr(0, 1000), 0.05, random);
    EXPECT_EQ(hit_rate(with_text(filter, more), (more + 'N').append(genome)), 1);
  }
}

TEST(FilterThreshold, KeepsDivergedPairsAndRejectsUnrelatedReadsOfAnyLength) {
  Random random(4);
  const std::string genome = repetitive_genome(1'000'000, random) + std::string(200, 'A') +
                             "CACACACACACACACACACACACACACACACACACACACACACACACACACACACACACACA";
  const Filter filter = with_text(Filter(FilterOptions{}), genome);
  const auto count = [&](int trials, const std::function<bool()>& trial) {
    int successes = 0;
    while (trials-- > 0) successes += trial() ? 1 : 0;
    return successes;
  };
  EXPECT_GE(count(5000,
                  [&] {
                    const std::string fragment =
                        mutated(genome.substr(random() % (genome.size() - 700), 400), 0.01, random);
                    return read_matches(filter, fragment.substr(0, 150)) ||
                           read_matches(filter, reverse_complement(fragment.substr(250)));
                  }),
            4995);
  EXPECT_LT(count(20000, [&] { return read_matches(filter, random_bases(50, random)); }), 20);
  EXPECT_LT(
      count(10000, [&] { return read_matches(filter, random_bases(100, random) + std::string(random() % 80, 'A')); }),
      10);
  EXPECT_EQ(count(40, [&] { return read_matches(filter, random_bases(50000, random)); }), 0);
  EXPECT_FALSE(read_matches(filter, genome.substr(genome.size() - 60)));
  EXPECT_TRUE(read_matches(filter, genome.substr(0, 35)));
}

}  // namespace
}  // namespace kindb::test
