// Sketches each genome with and without the k-mers of the first file, and prints how many buckets that changes.
//
//   blacklist examples/genomes/vdv1.fa.gz examples/genomes/vdv1dwv5.fa.gz examples/genomes/lambda.fa.gz
#include <engine/core/error.h>
#include <engine/core/sketch_view.h>
#include <engine/io/packed_kmers.h>
#include <engine/io/sources.h>
#include <engine/sketch/batch.h>
#include <engine/sketch/blacklist.h>

#include <cstdio>

int main(int argc, char** argv) try {
  using namespace kindb;
  if (argc < 3) throw InputError("give a FASTA file of unwanted k-mers, and some genomes");
  const std::vector<std::string> paths(argv + 2, argv + argc);
  const SketchParams params;

  const Blacklist unwanted(read_kmers(argv[1], params.k), params);
  const BlacklistView skipped{unwanted.kmers().data(), unwanted.kmers().size()};
  SketchParams clean_params = params;
  clean_params.blacklist = unwanted.identity();

  std::vector<Score> whole(paths.size() * params.buckets), clean(whole.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::vector<uint64_t> kmers = read_kmers(paths[i], params.k);
    SketchView(params, &whole[i * params.buckets]).add_kmers(kmers.data(), kmers.size());
    SketchView(clean_params, &clean[i * params.buckets], skipped).add_kmers(kmers.data(), kmers.size());
  }
  const std::vector<Counts> changes = compare_paired(params, whole, clean);

  for (size_t i = 0; i < paths.size(); ++i)
    std::printf("%s\t%d\n", name_from_file(paths[i]).c_str(), changes[i].lower + changes[i].higher);
} catch (const std::exception& error) {
  std::fprintf(stderr, "blacklist: %s\n", error.what());
  return 1;
}
