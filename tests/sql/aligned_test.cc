// Aligned columns, ranks and clusters, and where their sequences come from.
#include <sys/stat.h>

#include <fmt/ranges.h>

#include <algorithm>

#include "tests/support/db.h"

namespace kindb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Aligned : public testing::Test {
 protected:
  void SetUp() override { db_.exec("CREATE VIRTUAL TABLE t USING genomes"); }

  std::string add(const std::string& name, const std::string& text, std::string_view options = "") {
    const std::string path = scratch_.write(name + ".fa", text);
    db_.exec(fmt::format("INSERT INTO t(name, path, sketch) SELECT name, path, sketch FROM sketch_files('{}', 't') {}",
                         path, options));
    return path;
  }

  // Substitutions at least 50 bases apart, from `first`.
  static std::string with_snps(std::string bases, int snps, size_t first = 100) {
    for (size_t at = first; snps-- > 0; at += 50)
      bases[at] = bases[at] == 'A' ? 'T' : bases[at] == 'T' ? 'A' : bases[at] == 'C' ? 'G' : 'C';
    return bases;
  }

  // That share of the bases, in contigs chosen at random.
  std::string bin_of(std::string_view bases, double completeness) {
    std::vector<std::string> contigs;
    for (size_t at = 0; at < bases.size(); at += 500) contigs.push_back(fasta("c", bases.substr(at, 500)));
    std::ranges::shuffle(contigs, random_);
    contigs.resize(static_cast<size_t>(completeness * static_cast<double>(contigs.size())));
    return fmt::format("{}", fmt::join(contigs, ""));
  }

  [[nodiscard]] Rows clusters(std::string_view min_ani, std::string_view options = "1") const {
    return db_.rows(
        fmt::format("SELECT group_concat(name, ' ') AS names FROM (SELECT * FROM genome_clusters('t', {}) WHERE {} "
                    "ORDER BY name != representative, name) GROUP BY cluster ORDER BY names",
                    min_ani, options));
  }
  [[nodiscard]] Rows warnings() const { return db_.rows("SELECT message FROM kindb_warnings"); }

  Scratch scratch_;
  Db db_;
  Random random_{1};
  std::string bases_ = random_bases(20'000, random_);
};

TEST_F(Aligned, HiddenColumnsAgreeWithGenomeAlignInEitherOrder) {
  const std::string a = add("a", fasta("a", bases_));
  const std::string b = add("b", fasta("b", with_snps(bases_.substr(0, 10'000), 20)));
  const std::string columns = "SELECT aligned_ani, query_aligned, ref_aligned, snps FROM ";
  EXPECT_THAT(db_.rows(columns + "genome_neighbors('t')"), ElementsAre("0.998|0.5|1.0|20", "0.998|1.0|0.5|20"));
  EXPECT_EQ(db_.one(columns + "genome_pairs('t')"), db_.one("SELECT * FROM genome_align(?, ?)", a, b));
  EXPECT_EQ(db_.one(columns + "genome_search('t', ?) WHERE ref = 'a'", b), "0.998|1.0|0.5|20");
  EXPECT_EQ(db_.one("SELECT * FROM genome_align(?, 'examples/genomes/lambda.fa.gz')", a), "NULL|NULL|NULL|NULL");
  EXPECT_EQ(db_.one("SELECT aligned_ani, ani_from FROM t, sketch_compare(sketch, sketch)"), "NULL|sketch");
  EXPECT_THAT(db_.error("SELECT * FROM genome_align('examples/reads/run_R1.fq.gz', 'examples/genomes')"),
              HasSubstr("holds reads"));
  EXPECT_THAT(warnings(), testing::IsEmpty());
}

TEST_F(Aligned, OnlyARegularFileWithTheStoredSketchIsUsedAndNoOtherShows) {
  add("kept", fasta("a", bases_));
  const std::string text = fasta("a", with_snps(bases_, 30));
  std::filesystem::remove(add("deleted", text));
  scratch_.write(add("changed", text), fasta("a", with_snps(bases_, 60)));
  scratch_.write(add("secret", text), ">hunter2\nhunter2 = 123\n");
  const std::string pipe = add("pipe", text);
  std::filesystem::remove(pipe);
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  add("reads", "@r\n" + bases_ + "\n+\n" + std::string(bases_.size(), 'I') + '\n');
  db_.exec(
      "INSERT INTO t(name, path, sketch) SELECT 'no' || value, value, sketch FROM t, json_each('[\"-\", \"/dev/zero\", "
      "\"/\"]') "
      "WHERE name = 'kept'");
  static_cast<void>(warnings());
  EXPECT_EQ(db_.one("SELECT count(*), count(ani) FROM genome_pairs('t')"), "36|36");
  EXPECT_THAT(warnings(), testing::IsEmpty());
  EXPECT_EQ(db_.one("SELECT count(aligned_ani), min(ani_from) FROM genome_pairs('t')"), "0|sketch");
  EXPECT_THAT(warnings(), ElementsAre(testing::AllOf(HasSubstr("8 of the genomes"), HasSubstr("--store-sequences"),
                                                     testing::Not(HasSubstr("hunter2")))));
}

TEST_F(Aligned, RecordsOfOneFileAreFoundEvenIfTheirSketchesAreEqual) {
  db_.exec("DROP TABLE t; CREATE VIRTUAL TABLE t USING genomes(buckets=256)");
  std::string records;
  for (int isolate = 0; isolate < 8; ++isolate)
    records += fasta(fmt::format("i{} text", isolate), with_snps(bases_, isolate));
  add("many", gzip(records + fasta("far", with_snps(bases_, 100))), "WHERE per_record = 1");
  ASSERT_LT(db_.number("SELECT count(DISTINCT sketch) FROM t"), 9);
  db_.exec(
      "UPDATE t SET name = 'renamed' WHERE name = 'far'; UPDATE t SET name = name || '#many' WHERE name GLOB 'i[1-7]'");
  EXPECT_EQ(db_.one("SELECT group_concat(snps) FROM genome_pairs('t') WHERE query = 'i0'"), "1,2,3,4,5,6,7,100");
}

TEST_F(Aligned, StoredSequencesFollowTheirRows) {
  add("a", fasta("a", bases_));
  const std::string path =
      add("many", fasta("b", with_snps(bases_, 3)) + fasta("c", with_snps(bases_, 5)), "WHERE per_record = 1");
  db_.exec("INSERT INTO t(name, sketch) SELECT 'loose', sketch FROM t WHERE name = 'a'");
  db_.exec("BEGIN; SELECT genome_store_sequences('t'); ROLLBACK");
  static_cast<void>(warnings());
  EXPECT_EQ(db_.number("SELECT genome_store_sequences('t')"), 3);
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("1 of the genomes, such as 'loose'")));
  std::filesystem::remove(path);
  db_.exec(
      "DELETE FROM t WHERE name = 'loose'; UPDATE t SET id = 9, name = 'd' WHERE name = 'c'; ALTER TABLE t RENAME TO "
      "u");
  const std::string snps = "SELECT snps FROM genome_pairs('u') WHERE query = 'a'";
  EXPECT_THAT(db_.rows(snps), ElementsAre("3", "5"));
  // One changed base, which the sketch would not show.
  db_.exec(
      "UPDATE kindb_sequences SET bytes = CAST(substr(bytes, 1, 99) || iif(substr(bytes, 100, 1) = x'00', x'01', "
      "x'00') || "
      "substr(bytes, 101) AS BLOB) WHERE id = 9");
  EXPECT_THAT(db_.rows(snps), ElementsAre("3", "NULL"));
  db_.exec("UPDATE u SET sketch = sketch('ACGT') WHERE name = 'b'; DELETE FROM u WHERE name = 'd'");
  EXPECT_THAT(db_.rows("SELECT id FROM kindb_sequences"), ElementsAre("1"));
  db_.exec("DROP TABLE u");
  EXPECT_EQ(db_.number("SELECT count(*) FROM kindb_sequences"), 0);
}

TEST_F(Aligned, ACopyHoldsNothingOfADeletedGenomesSequence) {
  const Db db(scratch_ / "x.kindb");
  db.exec(
      "PRAGMA secure_delete = OFF; CREATE VIRTUAL TABLE t USING genomes;"
      "INSERT INTO t(name, path, sketch) SELECT name, path, sketch FROM sketch_files('examples/genomes');"
      "SELECT genome_store_sequences('t')");
  const auto bytes_of = [&](std::string_view name) {
    return std::string(
        db->value("SELECT substr(bytes, 200, 64) FROM kindb_sequences JOIN t USING (id) WHERE name = ?", name).text());
  };
  const std::string deleted = bytes_of("lambda");
  // As a version that knows nothing of stored sequences would leave them.
  db.exec(
      "INSERT INTO kindb_sequences SELECT collection, 99, part, bytes FROM kindb_sequences JOIN t USING (id) WHERE "
      "name = 'lambda';"
      "DELETE FROM t WHERE name = 'lambda'");
  for (const char* copy : {"kindb_backup", "kindb_compact"}) {
    db.exec(fmt::format("SELECT {}('{}')", copy, scratch_ / copy));
    EXPECT_NE(read_file(scratch_ / copy).find(bytes_of("dwv")), std::string::npos);
    EXPECT_EQ(read_file(scratch_ / copy).find(deleted), std::string::npos);
  }
}

TEST_F(Aligned, RankingOrdersIsolatesBySnpsAndPutsAFragmentLast) {
  db_.exec("DROP TABLE t; CREATE VIRTUAL TABLE t USING genomes(buckets=256)");
  add("fragment", fasta("a", bases_.substr(0, 4000)));
  for (int snps = 30; snps > 0; --snps)
    add(fmt::format("s{}", snps), fasta("a", with_snps(bases_, snps, 100 + 300 * snps)));
  const std::string query = scratch_.write("query.fa", fasta("a", bases_));
  const std::string hits = "SELECT ref FROM genome_search('t', ?) WHERE rank_by = 'alignment' AND ";
  EXPECT_THAT(db_.rows(hits + "rank <= 4", query), ElementsAre("s1", "s2", "s3", "s4"));
  EXPECT_THAT(db_.rows(hits + "rank >= 30", query), ElementsAre("s30", "fragment"));
  EXPECT_THAT(db_.rows(hits + "min_ani = 0.99987 ORDER BY query_id, rank", query), ElementsAre("s1", "s2", "fragment"));
  EXPECT_THAT(db_.rows(hits + "rank = 7 AND ref IN ('s7', 's8')", query), ElementsAre("s7"));
}

TEST_F(Aligned, MinAniDoubtsTheSketchBothWays) {
  add("whole", fasta("a", bases_));
  add("patchy", fasta("a", bases_.substr(0, 10'000) + mutated(bases_.substr(10'000), 0.15, random_)));
  const std::string other = random_bases(20'000, random_);
  add("left", fasta("a", other.substr(0, 12'000)));
  add("right", fasta("a", other.substr(8'000)));
  EXPECT_THAT(db_.rows("SELECT query, ref FROM genome_pairs('t') WHERE ani >= 0.965"), ElementsAre("whole|patchy"));
  EXPECT_THAT(db_.rows("SELECT query, ref FROM genome_pairs('t') WHERE min_ani = 0.965"), ElementsAre("left|right"));
  EXPECT_THAT(clusters("0.965"), ElementsAre("patchy", "right left", "whole"));
}

TEST_F(Aligned, PartialBinsClusterWithTheirGenomeAndAPlasmidStaysApart) {
  for (const std::string genome : {"a", "b", "c"}) {
    const std::string strain = mutated(bases_, 0.015, random_);
    for (const int percent : {45, 60, 100}) add(genome + std::to_string(percent), bin_of(strain, percent / 100.0));
    if (genome == "a") add("plasmid", fasta("p", strain.substr(0, 3000)));
  }
  for (const char* method : {"method = 'greedy'", "method = 'single'"})
    EXPECT_THAT(clusters("0.99", method), ElementsAre("a100 a45 a60", "b100 b45 b60", "c100 c45 c60", "plasmid"));
  EXPECT_THAT(clusters("0.99", "min_size_ratio = 0.55"), testing::IsSupersetOf({"a100 a60", "a45"}));
  EXPECT_THAT(clusters("0.99", "min_aligned = 0.12"), testing::Contains("a100 a45 a60 plasmid"));
  EXPECT_THAT(clusters("0.99", "align = 0"), testing::Contains("a45"));
  EXPECT_EQ(db_.one("SELECT ani, query_aligned, snps, ani_from FROM genome_clusters('t', 0.99) WHERE name = 'b45'"),
            "1.0|1.0|0|alignment");
}

TEST_F(Aligned, AChimeraDoesNotJoinTwoSpecies) {
  for (const double divergence : {0.75, 0.08}) {
    db_.exec("DELETE FROM t");
    const std::string other = mutated(bases_, divergence, random_);
    add("a1", fasta("a", bases_));
    add("a2", fasta("a", with_snps(bases_, 9).substr(50)));
    add("b1", fasta("b", with_snps(other, 5)));
    add("b2", fasta("b", with_snps(other, 9).substr(50)));
    add("chimera", fasta("a", bases_) + fasta("b", other));
    for (const char* method : {"method = 'greedy'", "method = 'single'"}) {
      EXPECT_THAT(clusters("0.95", method), ElementsAre("a1 a2 chimera", "b1 b2"));
      EXPECT_THAT(warnings(), ElementsAre(HasSubstr("chimera looks like a chimera of")));
    }
    db_.exec("CREATE TABLE IF NOT EXISTS q AS SELECT name, name != 'chimera' AS score FROM t");
    EXPECT_THAT(clusters("0.95", "method = 'single' AND priority = 'q'"), ElementsAre("a1 a2 chimera", "b1 b2"));
  }
}

TEST_F(Aligned, AChimeraDoesNotJoinSisterSpeciesThatTheSketchTakesForOne) {
  const std::string sister = bases_.substr(0, 8000) + mutated(bases_.substr(8000), 0.1, random_);
  add("a", fasta("a", bases_));
  add("b", fasta("b", sister));
  ASSERT_EQ(db_.number("SELECT ani > 0.96 AND aligned_ani < 0.95 FROM genome_pairs('t')"), 1);
  add("chimera", fasta("a", bases_) + fasta("b", sister));
  for (const char* method : {"method = 'greedy'", "method = 'single'"})
    EXPECT_THAT(clusters("0.95", method), ElementsAre(testing::StartsWith("a"), testing::StartsWith("b")));
}

TEST_F(Aligned, HalvesOfAGenomeAreNoSignOfAChimera) {
  add("left", fasta("l", bases_.substr(0, 11'000)));
  add("right", fasta("r", bases_.substr(11'000)));
  add("whole", fasta("w", bases_));
  for (const char* method : {"method = 'greedy'", "method = 'single'"}) {
    EXPECT_THAT(clusters("0.99", method), ElementsAre("whole left right"));
    EXPECT_THAT(warnings(), ElementsAre());
  }
  db_.exec("CREATE TABLE q AS SELECT name, name != 'whole' AS score FROM t");
  EXPECT_THAT(clusters("0.99", "method = 'single' AND priority = 'q'"), ElementsAre("left right whole"));
}

TEST_F(Aligned, AChimeraInOneContigDoesNotJoinTwoSpecies) {
  const std::string unrelated = random_bases(20'000, random_);
  std::string rich_in_gc = unrelated;
  for (size_t at = 0; at < rich_in_gc.size(); at += 10) rich_in_gc[at] = 'G';
  for (const auto& [other, length] : {std::pair(unrelated, size_t{12'000}), std::pair(rich_in_gc, size_t{20'000})}) {
    db_.exec("DELETE FROM t");
    add("a", fasta("a", bases_));
    add("b", fasta("b", other));
    add("chimera", fasta("c", bases_.substr(0, length) + other.substr(0, length)));
    EXPECT_THAT(clusters("0.95"), testing::SizeIs(2));
  }
}

TEST_F(Aligned, ClustersAreThoseOfTheirDefinitionOverAllPairs) {
  std::vector<std::string> genomes{bases_.substr(0, 1500)};
  std::string records;
  for (int genome = 0; genome < 600; ++genome) {
    genomes.push_back(genome % 20 == 0
                          ? random_bases(1500, random_)
                          : mutated(genomes[genomes.size() - 1 - random_() % (genome % 20)], 0.012, random_));
    records += fasta(fmt::format("g{:03}", genome * 7 % 600), genomes.back());
  }
  add("many", records, "WHERE per_record = 1");
  db_.exec(
      "CREATE TABLE q AS SELECT name, -substr(name, 2) AS score FROM t;"
      "CREATE TABLE links AS SELECT query, ref, aligned_ani FROM genome_neighbors('t') WHERE aligned_ani >= 0.98;"
      "CREATE INDEX by_query ON links(query);"
      "CREATE TABLE found AS SELECT * FROM genome_clusters('t', 0.98) WHERE priority = 'q';"
      "CREATE TABLE chosen(name PRIMARY KEY); INSERT INTO chosen SELECT DISTINCT representative FROM found");
  ASSERT_THAT(db_.number("SELECT count(*) FROM chosen"), testing::AllOf(testing::Gt(60), testing::Lt(500)));
  EXPECT_EQ(db_.number("SELECT count(*) FROM found WHERE (name IN chosen) = "
                       "EXISTS (SELECT 1 FROM links WHERE query = name AND ref < name AND ref IN chosen)"),
            0);
  EXPECT_EQ(db_.number("SELECT count(*) FROM found WHERE name NOT IN chosen AND representative IS NOT (SELECT ref FROM "
                       "links WHERE query = name AND ref IN chosen ORDER BY aligned_ani DESC, ref)"),
            0);
  db_.exec("CREATE TABLE single AS SELECT * FROM genome_clusters('t', 0.98, 'single') WHERE priority = 'q'");
  EXPECT_EQ(db_.rows("SELECT name, representative FROM single ORDER BY 1"),
            db_.rows("WITH RECURSIVE reach(name, other) AS (SELECT name, name FROM t UNION SELECT name, ref FROM reach "
                     "JOIN links ON query = other) SELECT name, min(other) FROM reach GROUP BY 1"));
}

TEST_F(Aligned, ThreadsAndMemoryChangeNothingAndTooLittleMemoryIsRefused) {
  const std::string large = random_bases(1'200'000, random_);
  for (int genome = 0; genome < 6; ++genome)
    add(fmt::format("g{}", genome), fasta("a", with_snps(large, 100 * genome)));
  const std::string pairs = "SELECT aligned_ani, query_aligned, snps FROM genome_pairs('t')";
  const Rows expected = db_.rows(pairs);
  EXPECT_THAT(expected.back(), testing::EndsWith("|100"));
  db_.exec("SELECT kindb_set('memory', '16M'), kindb_set('threads', 3)");
  EXPECT_EQ(db_.rows(pairs), expected);
  add("huge", fasta("a", large) + fasta("b", std::string(4'000'000, 'A')));
  EXPECT_THAT(db_.error(pairs), HasSubstr("needs a `memory` of"));
}

TEST(AlignedReference, AgreesWithMummer) {
  REQUIRE_REFERENCE_DATA();
  const Db db;
  int compared = 0;
  for (const auto& row : read_table(reference_data("genomes/expected/alignment_pairs.tsv"))) {
    if (!row[0].starts_with("bacteria/")) continue;
    const Rows found = split(db.one("SELECT * FROM genome_align(?, ?)", reference_data("genomes/" + row[0]),
                                    reference_data("genomes/" + row[1])),
                             '|');
    EXPECT_NEAR(100 * std::stod(found[0]), std::stod(row[2]), 0.15) << row[0] << ' ' << row[1];
    EXPECT_NEAR(std::stod(found[1]), std::stod(row[3]), 0.02);
    EXPECT_NEAR(std::stod(found[2]), std::stod(row[4]), 0.02);
    ++compared;
  }
  EXPECT_EQ(compared, 15);
}

}  // namespace
}  // namespace kindb::test
