// Searches references a few at a time, and merges the hits. Prints the two that are nearest to the first file.
//
//   shards examples/genomes/vdv1dwv5.fa.gz examples/genomes/dwv.fa.gz examples/genomes/vdv1.fa.gz
#include <engine/io/sources.h>
#include <engine/search/shards.h>
#include <engine/sketch/file_sketches.h>

#include <cstdio>
#include <filesystem>

int main(int argc, char** argv) try {
  using namespace kindb;
  if (argc < 3) throw InputError("give a query, and some references");
  Runtime runtime;
  const SketchParams params;
  std::vector<Sample> samples;
  for (const char* path : std::span(argv + 1, argv + argc))
    samples.push_back({{path}, std::filesystem::file_size(path)});

  // Here each reference is a block of its own. A block can hold 65,535.
  FileSketches files(runtime, samples, {params, /*blacklist=*/nullptr});
  SearchRequest request{.queries = RowSet::copy_of(params, std::vector{files.next().value().sketch})};
  RowSet::Blocks blocks;
  while (const auto one = files.next()) blocks.push_back(RowSet::copy_of(params, {&one->sketch, 1})->blocks()[0]);
  request.refs = RowSet::whole(params, blocks);
  request.rank_by = Measure::kJaccard;
  request.top_k = 2;

  std::vector<Hit> nearest;
  for (const Range part : blocks_of_shards(*request.refs, 3)) {
    const Shard shard = shard_of(request, part);
    std::vector<Hit> hits;
    for_each_tile(runtime, shard.request,
                  [&](const Tile& tile) { hits.insert(hits.end(), tile.hits.begin(), tile.hits.end()); });
    shard.renumber(hits);
    nearest = merge_hits(request, nearest, hits);
  }

  for (const Hit& hit : nearest) std::printf("%s\n", name_from_file(argv[2 + hit.ref]).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "shards: %s\n", error.what());
  return 1;
}
