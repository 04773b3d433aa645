// Builds a k-mer filter in memory, and screens reads against it. Prints the reads that match, and all of them.
//
//   filter examples/genomes/lambda.fa.gz examples/reads/run_R1.fq.gz
#include <engine/filter/screener.h>

#include <cstdio>

int main(int argc, char** argv) try {
  using namespace kindb;
  if (argc != 3) throw InputError("give a reference and a file of reads");
  Runtime runtime;
  const FilterOptions options;
  SequencePacker reference(options.params);
  SequenceReader reader(open_bytes(argv[1]), argv[1]);
  reference.add(reader);
  const auto filter = std::make_shared<Filter>(Filter(options).with({{reference.bytes}}, runtime));

  size_t matched = 0, all = 0;
  Screener screener(runtime, filter, {{argv[2], ""}}, {});
  while (const auto batch = screener.next(nullptr)) {
    for (const ScreenedReads::Verdict& verdict : batch->verdicts) ++all, matched += verdict.matched ? 1 : 0;
  }
  std::printf("%zu of %zu\n", matched, all);
} catch (const std::exception& error) {
  std::fprintf(stderr, "filter: %s\n", error.what());
  return 1;
}
