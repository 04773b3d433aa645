#include "engine/align/alignment.h"

#include <fmt/ranges.h>

#include <hwy/targets.h>

#include <algorithm>

#include "engine/sketch/sketcher.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb::test {
namespace {

align::PackedGenome packed_text(std::string_view text) {
  SequenceReader reader = SequenceReader::of_text(text);
  align::GenomePacker packer;
  while (reader.next_record()) EXPECT_TRUE(packer.add_record(reader, align::kMostBases));
  return std::move(packer).finish();
}

std::optional<Alignment> align_texts(std::string_view query, std::string_view ref) {
  align::Workspace workspace;
  return align::align_pair(align::SeededGenome(packed_text(query)), align::SeededGenome(packed_text(ref)), workspace);
}

void substitute(std::string& bases, size_t at) { bases[at] = bases[at] == 'A' ? 'C' : 'A'; }

// Contigs of 1,000 to 5,000 bases, in any order and on either strand.
std::string as_draft(std::string_view bases, Random& random) {
  std::vector<std::string> contigs;
  for (size_t at = 0, length = 0; at < bases.size(); at += length) {
    length = 1000 * (1 + random() % 5);
    const std::string_view contig = bases.substr(at, length);
    contigs.push_back(fasta("c", random() % 2 == 0 ? std::string(contig) : reverse_complement(contig)));
  }
  std::ranges::shuffle(contigs, random);
  return fmt::format("{}", fmt::join(contigs, ""));
}

// Substitutions at `rate`, and an indel of up to 9 bases for every 20 of them. Returns the true identity too.
std::pair<std::string, double> diverged(std::string_view bases, double rate, Random& random) {
  std::string result;
  size_t matches = 0;
  size_t columns = 0;
  std::uniform_real_distribution<double> chance;
  for (size_t at = 0; at < bases.size(); ++at) {
    if (at + 20 < bases.size() && chance(random) < rate / 20) {
      const size_t length = 1 + random() % 9;
      columns += length;
      random() % 2 == 0 ? void(result += random_bases(length, random)) : void(at += length);
    }
    result += bases[at];
    if (chance(random) < rate) substitute(result, result.size() - 1);
    matches += result.back() == bases[at] ? 1 : 0;
    ++columns;
  }
  return {result, static_cast<double>(matches) / static_cast<double>(columns)};
}

TEST(PackedGenome, GivesTheSketchOfItsTextAlsoAfterStorage) {
  Random random(1);
  for (const size_t length : {0, 1, 63, 64, 65, 65536, 70001}) {
    std::string bases = random_bases(length, random);
    if (length > 64) bases.replace(length / 2, 9, "NnRyacgtu");
    const std::string text = fasta("a", bases) + ">empty\n" + fasta("b", random_bases(length % 1000, random));
    const std::vector<std::byte> bytes = packed_text(text).to_bytes();
    EXPECT_EQ(packed_text(text).sketch(Recipe(), {}), sketch_text(text, SketchParams())) << length;
    EXPECT_EQ(align::PackedGenome::from_bytes(bytes).value().sketch(Recipe(), {}), sketch_text(text, SketchParams()));
    EXPECT_EQ(align::PackedGenome::from_bytes(bytes).value().fingerprint(), packed_text(text).fingerprint());
    EXPECT_FALSE(align::PackedGenome::from_bytes(std::span(bytes).first(bytes.size() - 1)));
  }
}

TEST(Alignment, PlantedSnpsInShuffledReversedContigsAreExact) {
  Random random(2);
  const std::string bases = random_bases(300'000, random);
  for (const int snps : {0, 1, 7, 250}) {
    std::string isolate = bases;
    for (int snp = 0; snp < snps; ++snp) substitute(isolate, 1000 * snp + 5 + random() % 990);
    const Alignment found = align_texts(as_draft(isolate, random), as_draft(bases, random)).value();
    EXPECT_EQ(found.snps, snps);
    EXPECT_NEAR(found.ani, 1 - snps / 300'000.0, 1e-9);
    EXPECT_EQ(found.query_aligned, 1);
  }
}

TEST(Alignment, MismatchesInClustersOrBesideIndelsLowerAniButAreNoSnps) {
  Random random(3);
  const std::string bases = random_bases(5000, random);
  std::string other = bases;
  for (const size_t at : {500, 1000, 1002, 1004, 1006, 1008, 2000, 2002, 2004, 2006, 3007}) substitute(other, at);
  other.erase(3000, 1);
  const Alignment found = align_texts(bases, other).value();
  EXPECT_EQ(found.snps, 5);
  EXPECT_DOUBLE_EQ(found.ani, 1 - 12 / 5000.0);
}

TEST(Alignment, TandemCopiesThatFaceEachOtherGiveNoSnps) {
  Random random(11);
  const std::string left = random_bases(20'000, random);
  const std::string right = random_bases(20'000, random);
  const std::string unit = random_bases(400, random);
  std::string unlike = unit;
  for (size_t at = 100; at < 200; at += 8) substitute(unlike, at);
  const std::string genome = left + unit + unlike + right;
  const std::string swapped = left + unlike + unit + right;
  EXPECT_EQ(align_texts(genome, swapped).value().snps, 0);
  EXPECT_EQ(align_texts(genome, reverse_complement(swapped)).value().snps, 0);
  // The same differences count if there is no other copy.
  EXPECT_EQ(align_texts(left + unit + right, left + unlike + right).value().snps, 13);
}

TEST(Alignment, AniIsTheTrueIdentityInEitherOrderOnEveryInstructionSet) {
  Random random(4);
  const std::string bases = random_bases(40'000, random);
  for (const double rate : {0.002, 0.03, 0.08}) {
    const auto [other, identity] = diverged(bases, rate, random);
    const std::string query = as_draft(other + random_bases(10'000, random), random);
    const Alignment found = align_texts(query, bases).value();
    EXPECT_NEAR(found.ani, identity, 0.002);
    EXPECT_NEAR(found.query_aligned, 0.8, 0.02);
    EXPECT_NEAR(found.ref_aligned, 1, 0.02);
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      EXPECT_EQ(align_texts(bases, query), (Alignment{found.ani, found.ref_aligned, found.query_aligned, found.snps,
                                                      found.ref_spanned, found.query_spanned}));
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(Alignment, UnknownBasesAreNeitherMatchesNorDifferences) {
  Random random(5);
  const std::string bases = random_bases(6000, random);
  std::string masked = bases;
  masked.replace(1000, 300, 280, 'N');
  masked.replace(3000, 2, "RY");
  const Alignment found = align_texts(masked, bases).value();
  EXPECT_EQ(found.ani, 1);
  EXPECT_EQ(found.snps, 0);
  EXPECT_NEAR(found.query_aligned, 1, 0.005);
  EXPECT_NEAR(found.ref_aligned, 0.95, 0.005);
}

TEST(Alignment, EveryCopyOfARepeatIsAlignedButOnlyTheBestIsCompared) {
  Random random(6);
  const std::string bases = random_bases(10'000, random);
  const std::string doubled = fasta("a", bases) + fasta("b", mutated(bases, 0.02, random));
  const Alignment found = align_texts(bases, doubled).value();
  EXPECT_EQ(found.ani, 1);
  EXPECT_NEAR(found.ref_aligned, 1, 0.02);
}

TEST(Alignment, ARepeatAtAContigsEndMeetsItsOwnCopy) {
  Random random(9);
  const std::string unique = random_bases(3000, random);
  const std::string repeat = random_bases(400, random);
  std::string other_copy = repeat;
  substitute(other_copy, 300);
  const std::string broken =
      fasta("a", unique + repeat.substr(0, 150)) + fasta("b", repeat.substr(150)) + fasta("c", other_copy);
  EXPECT_EQ(align_texts(unique + repeat, broken).value().snps, 0);
}

TEST(Alignment, ASampleRulesOutOnlyPairsThatAreWellBelowAnAni) {
  Random random(10);
  const std::string bases = random_bases(200'000, random);
  const align::SeededGenome genome(packed_text(bases));
  const std::string patchy = bases.substr(0, 80'000) + diverged(bases.substr(80'000), 0.03, random).first;
  for (const std::string& text : {diverged(bases, 0.001, random).first, diverged(bases, 0.02, random).first, patchy}) {
    const align::SeededGenome other(packed_text(text));
    const double ani = align_texts(bases, text).value().ani;
    EXPECT_FALSE(align::is_clearly_below(genome, other, ani));
    EXPECT_EQ(align::is_clearly_below(other, genome, 0.99), ani < 0.99 && text != patchy) << ani;
  }
}

TEST(Alignment, TooLittleGivesNothing) {
  Random random(7);
  const std::string shared = random_bases(500, random);
  EXPECT_FALSE(align_texts(random_bases(9000, random) + shared, shared + random_bases(9000, random)));
  EXPECT_FALSE(align_texts(">a\n", ">a\n"));
  EXPECT_FALSE(align_texts(std::string(500, 'N'), std::string(500, 'N')));
  EXPECT_EQ(align_texts(shared, shared + random_bases(9000, random)).value().query_aligned, 1);
}

TEST(Alignment, AGenomeThatIsOneRepeatAlignsWithItsRelative) {
  Random random(8);
  const std::string unit = random_bases(171, random);
  std::string repeat;
  while (repeat.size() < 100'000) repeat += unit;
  const Alignment found = align_texts(repeat, mutated(repeat, 0.01, random)).value();
  EXPECT_NEAR(found.ani, 0.99, 0.004);
  EXPECT_GT(found.query_aligned, 0.9);
}

}  // namespace
}  // namespace kindb::test
