#include "engine/runtime/gpu.h"
#include "tests/support/files.h"

namespace kindb {
namespace {

std::string example_genome(const std::string& name) { return "examples/genomes/" + name + ".fa.gz"; }

std::string output_of_example(const std::string& name, std::vector<std::string> words) {
  words.insert(words.begin(), test::built("example_" + name));
  const test::Finished finished = test::run(words);
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

TEST(Examples, SearchFromCPrintsTheThreeNearest) {
  EXPECT_EQ(output_of_example("search", {"examples/genomes", example_genome("vdv1dwv5")}),
            "vdv1dwv5\t1.0000\nvdv1dwv9\t0.9796\nvdv1\t0.9633\n");
}

TEST(Examples, NeighboursLeavesOutTheUnrelatedPhage) {
  EXPECT_EQ(output_of_example("neighbours", {"examples/genomes"}),
            "dwv\tvdv1dwv5\t0.9594\nvdv1\tvdv1dwv9\t0.9650\nvdv1dwv5\tvdv1dwv9\t0.9796\nvdv1dwv9\tvdv1dwv5\t0.9796\n");
}

TEST(Examples, ABlacklistChangesOnlyTheSketchOfARelative) {
  EXPECT_THAT(
      output_of_example("blacklist", {example_genome("vdv1"), example_genome("vdv1dwv5"), example_genome("lambda")}),
      testing::MatchesRegex("vdv1dwv5\t[5-9][0-9]{2}\nlambda\t0\n"));
}

TEST(Examples, MergedShardsGiveTheNearestOfAll) {
  std::vector<std::string> files;
  for (const char* name : {"vdv1dwv5", "dwv", "vdv1", "lambda", "vdv1dwv9"}) files.push_back(example_genome(name));
  EXPECT_EQ(output_of_example("shards", files), "vdv1dwv9\nvdv1\n");
}

TEST(Examples, FilterFindsThePhagesReads) {
  EXPECT_EQ(output_of_example("filter", {example_genome("lambda"), "examples/reads/run_R1.fq.gz"}), "70 of 100\n");
}

TEST(Examples, FilterKernelCountsOnTheGpu) {
  const std::string missing = test::error_of([] { static_cast<void>(open_gpu(0, 0)); });
  if (!missing.empty()) GTEST_SKIP() << missing;
  EXPECT_EQ(
      output_of_example("filter_kernel", {example_genome("lambda"), "GGGCGGCGACCTCGCGGGTTTTCGCTATTTATGAAAATTTTCC"}),
      "13 13\n");
}

TEST(Examples, DeviceArraysPrintsWhatOwnArraysDoesOnTheGpu) {
  const std::string missing = test::error_of([] { static_cast<void>(open_gpu(0, 0)); });
  if (!missing.empty()) GTEST_SKIP() << missing;
  const std::vector files{example_genome("vdv1dwv5"), example_genome("vdv1"), example_genome("lambda")};
  EXPECT_EQ(output_of_example("device_arrays", files), output_of_example("own_arrays", files));
}

TEST(Examples, MpiSearchSharesTheReferencesAmongItsOwnRanks) {
  const std::string program = test::built("example_mpi_search");
  if (!test::is_installed("ompi_info") || !std::filesystem::exists(program))
    GTEST_SKIP() << "needs Open MPI's mpirun, and a build with MPI";
  std::vector<std::string> words = test::split(
      "timeout 120 mpirun --allow-run-as-root --oversubscribe --quiet --mca pml ob1 --mca btl self,vader -n 3", ' ');
  words.push_back(program);
  for (const char* name : {"dwv", "lambda", "vdv1", "vdv1dwv5", "vdv1dwv9"}) words.push_back(example_genome(name));
  const test::Finished finished = test::run(words);
  EXPECT_EQ(finished.out, "dwv\tvdv1dwv5\nvdv1\tvdv1dwv9\nvdv1dwv5\tvdv1dwv9\nvdv1dwv9\tvdv1dwv5\n") << finished.err;
}

TEST(Examples, OwnArraysGivesTheSameAniAsSql) {
  EXPECT_THAT(
      output_of_example("own_arrays", {example_genome("vdv1dwv5"), example_genome("vdv1"), example_genome("lambda")}),
      testing::MatchesRegex("vdv1dwv5\t[0-9]+\t1.0000\nvdv1\t[0-9]+\t0.9633\nlambda\t4[0-9]{4}\tnan\n"));
}

}  // namespace
}  // namespace kindb
