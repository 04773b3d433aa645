// The benchmarks of k-mer filters.
#include <fmt/format.h>

#include <fstream>
#include <random>

#include "bench/harness.h"
#include "engine/filter/filter.h"

namespace kindb::bench {
namespace {

// The same for one seed, so a reference need not be kept.
std::string random_stretch(uint64_t seed, size_t length) {
  std::mt19937_64 random(seed);
  std::string bases(length, 0);
  for (uint64_t at = 0, bits = 0; at < length; ++at, bits >>= 2) {
    if (at % 32 == 0) bits = random();
    bases[at] = "ACGT"[bits & 3];
  }
  return bases;
}

}  // namespace

void filter_loops(const Context& context) {
  constexpr size_t kStretch = 1'000'000, kQueried = 100;
  const size_t stretches = context.large ? 3000 : context.rows / 100;
  Runtime runtime;
  // The second rate gives the size at which cuSBF's is quoted.
  for (const double rate : {0.001, 0.00016}) {
    const FilterOptions options{.rate = rate};
    SequencePacker packer(options.params);
    for (size_t number = 0; number < stretches; ++number) {
      const std::string bases = random_stretch(number, kStretch);
      SequenceReader reader = SequenceReader::of_text(bases);
      packer.add(reader);
    }
    std::optional<Filter> filter;
    const double building = seconds_of([&] { filter = Filter(options).with({{packer.bytes}}, runtime); });
    std::vector<std::string> queries;
    for (size_t number = 0; number < kQueried; ++number)
      queries.push_back(random_stretch(stretches + number, kStretch));
    std::atomic<uint64_t> hits = 0;
    const double querying = seconds_of([&] {
      runtime.parallel_for(kQueried,
                           [&](size_t number, int) { hits += simd::count_marks(filter->mark(queries[number])).hits; });
    });
    const simd::HitCounts own = simd::count_marks(filter->mark(random_stretch(stretches / 2, kStretch)));
    require(own.hits == own.kmers, "no k-mer is missed");
    const double bits = 8.0 * kFilterPageBytes * filter->layers()[0].summary().pages() / packer.kmers;
    report("8", fmt::format("Size, build and query a filter of {} M k-mers, fpr={}, CPU", stretches, rate),
           fmt::format("{:.2f} / {:.2f} G k-mers/s; {:.4f}% false positives ({:.4f}% stated) at {:.1f} bits a k-mer",
                       packer.kmers / building / 1e9, kQueried * kStretch / querying / 1e9,
                       100.0 * hits / (kQueried * kStretch), 100 * filter->rate(), bits));
  }
}

// A fifth of the reads are the reference's, with errors.
void screening_on_one_core(const Context& context) {
  constexpr size_t kGenomes = 10, kBases = 4'000'000, kLength = 150;
  const size_t reads = 40 * context.rows;
  const std::string reference = context.scratch / "reference.fa",
                    sample = context.scratch / fmt::format("reads-{}.fq", reads);
  const std::string catalogue = context.scratch / "filter.kindb", one_read = context.scratch / "one.fq",
                    log = context.scratch / "screen.txt";
  if (!std::filesystem::exists(sample + ".gz")) {
    const std::string host = random_stretch(0, kGenomes * kBases), other = random_stretch(1, kGenomes * kBases);
    std::ofstream(reference) << ">host\n" << host << '\n';
    std::ofstream out(sample);
    std::mt19937_64 random(1);
    for (size_t read = 0; read < reads; ++read) {
      std::string bases = (read % 5 == 0 ? host : other).substr(random() % (host.size() - kLength), kLength),
                  qualities(kLength, 'F');
      bases[random() % kLength] = "ACGT"[random() % 4];
      for (int i = 0; i < 8; ++i) qualities[random() % kLength] = ":,"[i % 2];
      const std::string record = fmt::format("@A00123:45:HXXXXDSXY:1:1101:{}:{} 1:N:0:ACGTACGT\n{}\n+\n{}\n",
                                             read % 30000, read / 30000, bases, qualities);
      out << record;
      if (read == 0) std::ofstream(one_read) << record;
    }
    out.close();
    run_program({"gzip", "-1", "--keep", sample});
  }
  run_program({context.kindb, "add", catalogue, "--filter", "host", reference});
  const auto speed = [&](double seconds) { return fmt::format("{:.3f} Gbp/s", reads * kLength / seconds / 1e9); };
  for (const std::string suffix : {"", ".gz"}) {
    const double ours = seconds_of(
        [&] {
          run_program(
              {context.kindb, "screen", catalogue, sample + suffix, "--threads", "1", "--unmatched", "/dev/null"}, log);
        },
        3);
    size_t all = 0, matched = 0;
    std::ifstream(log).ignore(1000, '\n') >> all >> matched;
    require(all == reads && matched >= reads / 5 - reads / 5000 && matched < reads / 5 + reads / 1000,
            "the reference's reads match, and few others");
    const std::string job = fmt::format("`kindb screen` of {} M {} reads against 40 Mbp, one thread", reads / 1e6,
                                        suffix.empty() ? "plain" : "gzip");
    if (!is_installed("bbduk.sh")) {
      report("9", job, speed(ours), "BBDuk is not installed");
      continue;
    }
    // BBDuk builds its table in every run, which is not counted against it.
    const auto bbduk = [&](const std::string& input) {
      return seconds_of([&] {
        run_program(
            {"bbduk.sh", "-Xmx4g", "t=1", "k=31", "mm=f", "ref=" + reference, "in=" + input, "out=stdout.fq", "int=f"});
      });
    };
    const double theirs = bbduk(sample + suffix) - bbduk(one_read);
    report("9", job, speed(ours), "BBDuk " + speed(theirs), fmt::format("{:.1f}x", theirs / ours));
  }
}

}  // namespace kindb::bench
