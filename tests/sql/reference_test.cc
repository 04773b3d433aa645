// kindb's answers for real genomes, beside those of BBTools and KMC.
#include "tests/support/backends.h"
#include "tests/support/db.h"

namespace kindb::test {
namespace {

// The absolute scores in a BBTools A48 file, by name.
std::map<std::string, std::vector<Score>> read_a48(const std::string& path, int exponent) {
  std::map<std::string, std::vector<Score>> sketches;
  std::string name;
  int offset = 0;
  for (const std::string& line : split(read_inflated(path), '\n')) {
    if (line.starts_with("#name\t")) name = line.substr(6);
    if (line.starts_with("#offset\t")) offset = std::stoi(line.substr(8));
    if (line.empty() || line.starts_with('#')) continue;
    for (const std::string& digits : split(line, '\t')) {
      int score = 0;
      for (const char digit : digits) score = score * 64 + digit - '0';
      sketches[name].push_back(score + (offset << (16 - exponent)));
    }
    offset = 0;
  }
  return sketches;
}

class RealGenomes : public OnBackend {
 protected:
  void load(int k, int buckets, int exponent) {
    db_.exec(
        fmt::format("SELECT kindb_set('device', '{}'); DROP TABLE IF EXISTS refs;"
                    "CREATE VIRTUAL TABLE refs USING genomes(k={}, buckets={}, exponent={}, hash=bbtools)",
                    GetParam(), k, buckets, exponent));
    for (const char* folder : {"genomes/bacteria", "genomes/viruses"}) {
      db_.exec(fmt::format("INSERT INTO refs(name, sketch) SELECT name, sketch FROM sketch_files('{}', 'refs')",
                           reference_data(folder)));
    }
  }

  // BBTools lets an N begin a k-mer.
  [[nodiscard]] static bool has_n(const std::string& name) {
    return name == "dwv" || name == "hpylori_SJM180" || name == "SRR059298_10k";
  }

  Db db_;
};
RUN_ON(every_device, RealGenomes);

TEST_P(RealGenomes, SketchesAndPairsEqualBbtools) {
  REQUIRE_REFERENCE_DATA();
  for (const auto& [k, buckets, exponent] : {std::tuple{25, 2048, 5}, {31, 4096, 6}}) {
    load(k, buckets, exponent);
    const std::string stem = reference_data(fmt::format("genomes/expected/k{}_b{}_e{}", k, buckets, exponent));
    int sketches = 0, pairs = 0;
    for (const auto& [name, scores] : read_a48(stem + ".a48.tsv.gz", exponent)) {
      if (has_n(name)) continue;
      EXPECT_TRUE(sketch_from_blob(db_->value("SELECT sketch FROM refs WHERE name = ?", name).blob()).scores == scores)
          << name;
      ++sketches;
    }
    for (const auto& row : read_table(stem + ".pairs.tsv")) {
      if (has_n(row[0]) || has_n(row[1])) continue;
      const auto ours = split(db_.one("SELECT lower, equal, higher, both_empty, wkid, coalesce(ani, -1), "
                                      "query_containment, ref_containment, completeness "
                                      "FROM genome_neighbors('refs') WHERE query = ? AND ref = ? AND min_matches = 0",
                                      row[0], row[1]),
                              '|');
      for (size_t i = 0; i < ours.size(); ++i) {
        EXPECT_TRUE(ours[i] == "-1" || std::abs(std::stod(ours[i]) - std::stod(row[2 + i])) < 2e-6)
            << row[0] << ' ' << row[1] << ' ' << i;
      }
      ++pairs;
    }
    EXPECT_EQ(sketches, 15);
    EXPECT_EQ(pairs, 15 * 14 / 2);
  }
}

TEST_P(RealGenomes, CardinalityIsWithinFourStandardErrorsOfKmc) {
  REQUIRE_REFERENCE_DATA();
  for (const auto& [k, buckets, column] : {std::tuple{25, 2048, 3}, {31, 4096, 5}}) {
    load(k, buckets, 5);
    for (const auto& row : read_table(reference_data("genomes/expected/cardinality.tsv"))) {
      for (const std::string& found : db_.rows("SELECT bases, contigs, kmers, sketch_kmers(sketch, 'hybrid'), "
                                               "sketch_kmers(sketch, 'hybrid_bbtools') FROM refs WHERE name = ?",
                                               row[0])) {
        const auto ours = split(found, '|');
        EXPECT_EQ(ours[0] + ' ' + ours[1], row[1] + ' ' + row[2]);
        for (const int i : {2, 3, 4})
          EXPECT_NEAR(std::stod(ours[i]) / std::stod(row[column]), 1, 4 / std::sqrt(buckets)) << row[0];
      }
    }
  }
}

TEST_P(RealGenomes, BacteriaClusterBySpeciesAndASliceJoinsNone) {
  REQUIRE_REFERENCE_DATA();
  load(25, 2048, 5);
  const std::string slice = read_inflated(reference_data("genomes/bacteria/saureus_COL.fa.gz")).substr(500000, 50700);
  EXPECT_THAT(db_.rows("INSERT INTO refs(name, sketch) VALUES ('slice', sketch(?, 'refs'))", slice),
              testing::IsEmpty());
  EXPECT_GT(
      std::stod(db_.one("SELECT ani FROM genome_neighbors('refs') WHERE query = 'slice' AND ref = 'saureus_COL'")),
      0.99);
  for (const char* method : {"greedy", "single"}) {
    EXPECT_THAT(db_.rows("SELECT group_concat(DISTINCT substr(name, 1, 5)), count(*) FROM genome_clusters('refs', 0.9) "
                         "WHERE method = ? "
                         "GROUP BY cluster HAVING max(name GLOB '*_*' OR name = 'slice') ORDER BY cluster",
                         std::string_view(method)),
                testing::ElementsAre("saure|3", "hpylo|6", "slice|1"));
  }
}

}  // namespace
}  // namespace kindb::test
