#include "engine/core/measures.h"
#include "engine/core/numbering.h"
#include "engine/search/criteria.h"
#include "engine/sketch/cardinality.h"
#include "engine/sketch/sketcher.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb {
namespace {

using testing::HasSubstr;

constexpr SketchParams with(HashKind hash, int exponent, int k = 25) {
  return {.k = k, .exponent = exponent, .hash = hash, .seed = default_seed(hash)};
}

// The expected values come from BBTools 40.02 and cuDDL.
TEST(Kmer, MatchesBothToolsKnownAnswers) {
  struct Known {
    std::string kmer;
    uint64_t canonical;
    HashKind kind;
    uint64_t hash;
    uint32_t bucket;
    Score five, six;
  };
  const std::string poly_a(25, 'A'), lambda = "GGGCGGCGACCTCGCGGGTTTTCGC", repeat = "GATTACAGATTACAGATTACAGATTACAGAT";
  for (const Known& known :
       {Known{poly_a, 0x2AAAAAAAAAAAA, HashKind::kBbtools, 0xC539FD04FE73B956, 342, 940, 470},
        Known{poly_a, 0x2AAAAAAAAAAAA, HashKind::kSplitmix, 0xAD4A8E07BCC1DE18, 1560, 1323, 661},
        Known{lambda, 0x3F7DC59DFEA9D, HashKind::kBbtools, 0x75AC7495D42B6EA5, 1701, 2378, 1189},
        Known{lambda, 0x3F7DC59DFEA9D, HashKind::kSplitmix, 0x3E2D168BCFE80137, 311, 4212, 2106},
        Known{repeat, 0x3284CA13284CA132, HashKind::kBbtools, 0xDC2597D5FD087719, 1817, 573, 286},
        Known{repeat, 0x3284CA13284CA132, HashKind::kSplitmix, 0x63ED8DF92EEF7064, 100, 2946, 1473}}) {
    const int k = static_cast<int>(known.kmer.size());
    KmerWindow window(k);
    for (const char base : known.kmer) window.push(base);
    EXPECT_EQ(window.canonical(), known.canonical);
    EXPECT_EQ(hash_kmer(known.canonical, with(known.kind, 5)), known.hash);
    EXPECT_EQ(sketch_text(known.kmer, with(known.kind, 5, k)).scores[known.bucket], known.five);
    EXPECT_EQ(sketch_text(known.kmer, with(known.kind, 6, k)).scores[known.bucket], known.six);
  }
}

TEST(Score, RareHashesWrapForBbtoolsAndClampForSplitmix) {
  const auto scores = [](uint64_t hash) {
    return std::array{score_of(hash, with(HashKind::kBbtools, 5)), score_of(hash, with(HashKind::kBbtools, 6)),
                      score_of(hash, with(HashKind::kSplitmix, 5)), score_of(hash, with(HashKind::kSplitmix, 6))};
  };
  EXPECT_THAT(scores(~uint64_t{0}), testing::ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(scores(0x12345678), testing::ElementsAre(8191, 36722, 65390, 36722));
  EXPECT_THAT(scores(0x155), testing::ElementsAre(49151, 57343, 65535, 54954));
  EXPECT_THAT(scores(0), testing::ElementsAre(2047, 1023, 65535, 55295));
}

TEST(Score, TheSmallestOrderedHashHasTheHighestScore) {
  test::Random random(1);
  for (const auto params : {with(HashKind::kBbtools, 5), with(HashKind::kBbtools, 6), with(HashKind::kSplitmix, 5),
                            with(HashKind::kSplitmix, 6)}) {
    for (int trial = 0; trial < 50000; ++trial) {
      const uint64_t a = trial % 97 == 0 ? kNoHash : random() >> random() % 64, b = random() >> random() % 64;
      const uint64_t smallest = std::min(ordered_hash(a, params), ordered_hash(b, params));
      ASSERT_EQ(score_of_smallest(smallest, params), std::max(score_of(a, params), score_of(b, params)))
          << a << ' ' << b;
    }
  }
}

TEST(Measures, DefaultMinMatchesFollowsTheParameters) {
  EXPECT_EQ(default_min_matches({}), 5);
  EXPECT_EQ(default_min_matches({.exponent = 6}), 6);
  EXPECT_EQ(default_min_matches({.buckets = 8192}), 8);
}

TEST(Measures, ChanceMatchesHaveNoAniAndDistanceOne) {
  const Identity identity({});
  EXPECT_FALSE(identity.ani({1000, 4, 1044, 0}));
  EXPECT_EQ(identity.distance({1000, 4, 1044, 0}), 1);
  EXPECT_EQ(identity.ani({0, 2048, 0, 0}), 1);
  EXPECT_EQ(identity.distance({0, 2048, 0, 0}), 0);
  EXPECT_NEAR(identity.distance({800, 456, 792, 0}), 0.0404002, 1e-7);  // Mash's, for 456 of 2,048 at k 25
}

TEST(Measures, TheIntervalHoldsTheTrueIdentityNineteenTimesInTwenty) {
  test::Random random(2);
  const std::string genome = test::random_bases(300000, random);
  const Sketch original = sketch_text(genome, {});
  int covered = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Counts counts = test::compare_scalar(
        original.scores.data(), sketch_text(test::mutated(genome, 0.04, random), {}).scores.data(), 2048);
    covered += Identity({}).ani_low(counts) <= 0.96 && Identity({}).ani_high(counts) >= 0.96 ? 1 : 0;
  }
  EXPECT_GE(covered, 88);
}

TEST(Levels, OrderPairsExactlyAsTheirFractionsDo) {
  test::Random random(3);
  for (int trial = 0; trial < 200000; ++trial) {
    const auto near_half = [&] {
      return Counts{static_cast<uint16_t>(4090 + random() % 6), static_cast<uint16_t>(4090 + random() % 6), 0, 0};
    };
    const Hit a{0, 0, near_half()}, b{0, 0, near_half()};
    ASSERT_EQ(level_of(Measure::kJaccard, a.counts) > level_of(Measure::kJaccard, b.counts),
              HitOrder{.ranked = true}(a, b));
  }
}

TEST(Sketch, MergingEqualsSketchingTogether) {
  test::Random random(4);
  const std::string a = test::fasta("a", test::random_bases(5000, random)),
                    b = test::fasta("b", test::random_bases(90000, random));
  Sketch merged = sketch_text(a, {});
  merged.merge(sketch_text(b, {}));
  EXPECT_EQ(merged, sketch_text(a + b, {}));
  EXPECT_THAT(test::error_of([&] { merged.merge(sketch_text(b, {.k = 21})); }), HasSubstr("k=25 but another has k=21"));
}

TEST(Sketch, ABlobRoundTripsAndADamagedOneIsRefused) {
  const Sketch sketch = sketch_text("ACGTTGCAAGGCTTAACCGGATATCGCGATTA",
                                    {.k = 11, .buckets = 512, .exponent = 6, .hash = HashKind::kBbtools, .seed = 7});
  std::vector<std::byte> blob = to_blob(sketch);
  EXPECT_EQ(sketch_from_blob(blob), sketch);
  EXPECT_THAT(test::error_of([&] { static_cast<void>(sketch_from_blob(std::span(blob).first(100))); }),
              HasSubstr("100 bytes instead of 1088"));
  EXPECT_THAT(test::error_of([&] { static_cast<void>(sketch_from_blob({})); }), HasSubstr("not a sketch"));
  blob[4] = std::byte{2};
  EXPECT_THAT(test::error_of([&] { static_cast<void>(sketch_from_blob(blob)); }), HasSubstr("upgrade kindb"));
}

TEST(Cardinality, EveryEstimatorIsWithinFourStandardErrorsAtEverySize) {
  test::Random random(5);
  for (const int buckets : {256, 2048, 8192}) {
    for (size_t kmers = 30; kmers < 2'000'000; kmers *= 3) {
      const Sketch sketch = sketch_text(test::random_bases(kmers + 24, random), {.buckets = buckets});
      for (const auto estimator : {Estimator::kMle, Estimator::kHybrid, Estimator::kHybridBbtools}) {
        EXPECT_NEAR(estimate_kmers(sketch, estimator) / static_cast<double>(kmers), 1, 4 / std::sqrt(buckets))
            << buckets << ' ' << kmers;
      }
    }
  }
  EXPECT_EQ(estimate_kmers(Sketch({}), Estimator::kHybrid), 0);
}

TEST(Numbering, EqualsAMapForTextsOfAnyLength) {
  std::mt19937_64 random(1);
  Numbering numbering;
  std::map<std::string, size_t> plain;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text(random() % 30, '\0');
    for (int changes = 0; changes < 2 && !text.empty(); ++changes) text[random() % text.size()] = "a\xFF"[random() % 2];
    ASSERT_EQ(numbering(text), plain.emplace(text, plain.size()).first->second);
  }
}

}  // namespace
}  // namespace kindb
