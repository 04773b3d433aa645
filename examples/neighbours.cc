// A tile search without a database. Sketches the genomes of a source, and prints each one's nearest relative.
//
//   neighbours examples/genomes
#include <engine/core/measures.h>
#include <engine/io/sources.h>
#include <engine/search/search.h>
#include <engine/sketch/file_sketches.h>

#include <cstdio>
#include <filesystem>

int main(int argc, char** argv) try {
  using namespace kindb;
  if (argc != 2) throw InputError("give one file, directory or glob");
  Runtime runtime;
  const SketchParams params;

  const std::vector<std::string> paths = list_source(argv[1]);
  std::vector<Sample> samples;
  for (const std::string& path : paths) samples.push_back({{path}, std::filesystem::file_size(path)});
  std::vector<Sketch> sketches;
  FileSketches files(runtime, samples, {params, /*blacklist=*/nullptr});
  while (auto one = files.next()) sketches.push_back(std::move(one->sketch));

  const Identity identity(params);
  auto request = SearchRequest::neighbours(RowSet::copy_of(params, sketches));
  request.criteria.min_equal = identity.min_matches();
  request.rank_by = Measure::kJaccard;
  request.top_k = 1;
  for_each_tile(runtime, request, [&](const Tile& tile) {
    for (const Hit& hit : tile.hits) {
      std::printf("%s\t%s\t%.4f\n", name_from_file(paths[hit.query]).c_str(), name_from_file(paths[hit.ref]).c_str(),
                  identity.ani(hit.counts).value());
    }
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "neighbours: %s\n", error.what());
  return 1;
}
