// The benchmarks of a sequencing run as a sequencer leaves it: pairs, in two ordinary gzip files.
#include <fmt/format.h>
#include <sched.h>
#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "bench/inputs.h"
#include "engine/core/portable.h"

namespace kindb::bench {
namespace {

using std::filesystem::exists;
using std::filesystem::path;

constexpr size_t kMateLength = 150, kHostBases = 48'000'000, kLargeHostBases = 3'000'000'000;

struct SequencingRun {
  size_t pairs;
  std::array<std::string, 2> files;

  [[nodiscard]] std::string speed(double seconds) const {
    return fmt::format("{:.2f} Gbp/s ({:.2f} s)", 2e-9 * kMateLength * pairs / seconds, seconds);
  }
  [[nodiscard]] std::string size() const { return fmt::format("{:g} Gbp", 2e-9 * kMateLength * pairs); }
};

// One mate of some pairs, with NovaSeq's names and binned qualities. A fifth of the pairs are from the first genome.
std::string mates_text(const std::array<std::string, 2>& genomes, size_t first, size_t end, int mate) {
  std::mt19937_64 fragments(first), errors(~(2 * first + mate));
  std::string text;
  for (size_t pair = first; pair < end; ++pair) {
    const std::string& genome = genomes[fragments() % 5 == 0 ? 0 : 1];
    const size_t length = 250 + fragments() % 200, start = fragments() % (genome.size() - length);
    const bool reversed = static_cast<int>(fragments() % 2) == mate;
    std::string bases = genome.substr(reversed ? start + length - kMateLength : start, kMateLength), qualities;
    if (reversed) std::ranges::reverse(bases);
    for (char& base : bases) {
      const uint64_t draw = errors() % 1000;
      base = draw < 3 ? "ACGT"[errors() % 4] : reversed ? "TGAC"[base >> 1 & 3] : base;
      qualities += draw < 20 ? ',' : draw < 60 ? ':' : 'F';
    }
    text +=
        fmt::format("@A00123:45:HXXXXDSX2:1:{}:{}:{} {}:N:0:ACGTTGCA+TGCAACGT\n{}\n+\n{}\n", 1101 + pair / 4'000'000,
                    1000 + fragments() % 31000, 1000 + pair % 4'000'000 / 110, mate + 1, bases, qualities);
  }
  return text;
}

// Blocks that end at a byte, so that those of several threads make one stream.
std::string deflate_part(std::string& text) {
  z_stream stream{};
  deflateInit2(&stream, 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string compressed(text.size() + 1024, 0);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = compressed.size();
  ::deflate(&stream, Z_SYNC_FLUSH);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed;
}

SequencingRun write_run(const path& directory, size_t pairs) {
  constexpr size_t kPairsInPart = 20'000;
  const std::string stem = directory / fmt::format("run-{}", pairs);
  SequencingRun run{pairs, {stem + "_R1.fq.gz", stem + "_R2.fq.gz"}};
  if (exists(run.files[1])) return run;
  const std::array genomes{seeded_bases(1, kHostBases), seeded_bases(2, 200'000'000)};
  Runtime runtime({.device = DeviceChoice::kCpu});
  for (const int mate : {0, 1}) {
    struct Part {
      std::string compressed;
      uLong crc, bytes;
    };
    std::vector<Part> parts(divide_up(pairs, kPairsInPart));
    runtime.parallel_for(parts.size(), [&](size_t part, int) {
      std::string text = mates_text(genomes, part * kPairsInPart, std::min(pairs, (part + 1) * kPairsInPart), mate);
      parts[part] = {deflate_part(text), crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()),
                     text.size()};
    });
    std::ofstream file(run.files[mate], std::ios::binary);
    file.write("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);
    std::array<uint32_t, 2> trailer{};
    for (const Part& part : parts) {
      file << part.compressed;
      trailer[0] = crc32_combine(trailer[0], part.crc, static_cast<z_off_t>(part.bytes));
      trailer[1] += part.bytes;
    }
    file.write("\x03\0", 2).write(reinterpret_cast<const char*>(trailer.data()), sizeof trailer);
  }
  return run;
}

// The run `copies` times over, each file passed through `program`.
SequencingRun rewrite_run(const SequencingRun& run, const std::string& program, size_t copies,
                          std::string_view suffix) {
  SequencingRun made{copies * run.pairs, {}};
  for (const int mate : {0, 1}) {
    made.files[mate] =
        fmt::format("{}-x{}_R{}{}", run.files[mate].substr(0, run.files[mate].rfind("_R")), copies, mate + 1, suffix);
    std::vector<std::string> words(1 + copies, run.files[mate]);
    words[0] = program;
    if (!exists(made.files[mate])) run_program(words, made.files[mate]);
  }
  return made;
}

path write_host(const path& directory) {
  path host = directory / "host.fa";
  if (!exists(host)) std::ofstream(host) << ">host\n" << seeded_bases(1, kHostBases) << '\n';
  return host;
}

struct HostIndexes {
  std::string name, catalogue;
  std::string deacon;  // empty if it is not installed
};

void run_deacon(std::vector<std::string> words, const path& output = "/dev/null") {
  words.insert(words.begin(), {"python3", "-B", "bench/deacon_peer.py"});
  run_program(words, output);
}

// The reads come from the first 48 Mbp. For the rest of a larger host, deacon gets as many random minimizers.
HostIndexes index_host(const Context& context, size_t bases) {
  const std::string stem = context.scratch / fmt::format("host-{}", bases), own = write_host(context.scratch);
  HostIndexes host{fmt::format("{} Mbp", bases / 1'000'000), stem + ".kindb", stem + ".idx"};
  if (!exists(host.catalogue)) {
    std::vector<std::string> words{context.kindb, "add", host.catalogue, "--filter", "host", own};
    if (bases > kHostBases) {
      std::ofstream rest(words.emplace_back(stem + "-rest.fa"));
      for (size_t done = kHostBases; done < bases; done += kHostBases)
        rest << '>' << done << '\n' << seeded_bases(done, std::min(kHostBases, bases - done)) << '\n';
    }
    run_program(words);
  }
  try {
    run_deacon({"--help"});
  } catch (const std::runtime_error&) {
    host.deacon.clear();
    return host;
  }
  if (!exists(host.deacon))
    run_deacon({"index", own, host.deacon, "--other-bases", std::to_string(bases - kHostBases)});
  return host;
}

// Both tools read and write on threads that `threads` does not count, so one thread is also held to one core.
std::shared_ptr<void> hold_to_one_core() {
  cpu_set_t all, one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  return {nullptr, [all](void*) { sched_setaffinity(0, sizeof all, &all); }};
}

// deacon is not charged for starting Python or loading its index.
void remove_host(const Context& context, const HostIndexes& host, const SequencingRun& run, int threads,
                 bool with_deacon) {
  const std::shared_ptr<void> held = threads == 1 ? hold_to_one_core() : nullptr;
  const bool compressed = run.files[0].ends_with(".gz");
  const std::string log = context.scratch / "screen.txt", suffix = compressed ? ".fq.gz" : ".fq";
  const std::array<std::string, 2> outputs{context.scratch / ("clean_R1" + suffix),
                                           context.scratch / ("clean_R2" + suffix)};
  const auto check = [&](size_t reads, size_t removed) {
    require(reads == 2 * run.pairs && removed > reads * 195 / 1000 && removed < reads * 205 / 1000,
            "a fifth of the reads are removed");
    for (const std::string& output : outputs) std::filesystem::remove(output);
  };
  size_t reads = 0, removed = 0;
  double theirs = 0;
  if (with_deacon && !host.deacon.empty()) {
    run_deacon({"deplete", host.deacon, std::to_string(threads), run.files[0], run.files[1], outputs[0], outputs[1]},
               log);
    std::ifstream(log) >> reads >> removed >> theirs;
    check(reads, removed);
  }
  for (const std::string device : {"cpu", "gpu"}) {
    if (device == "gpu" && (!context.has_gpu || threads == 1)) continue;
    std::array<double, 3> times{};
    for (double& seconds : times) {
      seconds = seconds_of([&] {
        run_program({context.kindb, "screen", host.catalogue, run.files[0], run.files[1], "--unmatched", outputs[0],
                     "--unmatched-mates", outputs[1], "--device", device, "--threads", std::to_string(threads)},
                    log);
      });
      std::ifstream(log).ignore(1000, '\n') >> reads >> removed;
      check(reads, removed);
    }
    std::ranges::sort(times);
    report(fmt::format("Remove a {} host from {}, {} in and out, {}", host.name, run.size(),
                       compressed ? "gzip" : "plain", device == "gpu" ? "GPU" : fmt::format("threads={}", threads)),
           run.speed(times[1]), theirs != 0 ? "deacon " + run.speed(theirs) : "",
           theirs != 0 ? fmt::format("{:.1f}x", theirs / times[1]) : "");
  }
}

void sketch_run(const Context& context, const SequencingRun& run, int threads) {
  std::string first;
  for (const std::string device : {"cpu", "gpu"}) {
    if (device == "gpu" && (!context.has_gpu || threads == 1)) continue;
    const path folder = context.scratch / "sketched";
    const double seconds = seconds_of(
        [&] {
          std::filesystem::remove_all(folder);
          std::filesystem::create_directory(folder);
          run_program({context.kindb, "add", folder / "run.kindb", "--paired", run.files[0], run.files[1], "--device",
                       device, "--threads", std::to_string(threads)});
        },
        3);
    const std::string sketches =
        Catalogue(folder / "run.kindb").text("SELECT count(*) || ' ' || hex(sketch) FROM genomes");
    if (first.empty()) first = sketches;
    require(sketches.starts_with("1 ") && sketches == first, "the run is one sample, with one sketch on every device");
    report(fmt::format("Sketch {} as one sample, {}, {}", run.size(), run.files[0].ends_with(".gz") ? "gzip" : "plain",
                       device == "gpu" ? "GPU" : fmt::format("threads={}", threads)),
           run.speed(seconds));
  }
}

}  // namespace

void write_sequencing_run(const Input& input) {
  std::filesystem::create_directories(input.path);
  write_host(input.path);
  write_run(input.path, input.count);
}

void sequencing_run(const Context& context) {
  const int threads = Settings::default_threads();
  const SequencingRun run = write_run(context.scratch, 80 * context.rows),
                      part = write_run(context.scratch, 10 * context.rows);
  const SequencingRun plain = rewrite_run(part, "zcat", 1, ".fq");
  const HostIndexes host = index_host(context, kHostBases);
  remove_host(context, host, run, threads, /*with_deacon=*/true);
  remove_host(context, host, part, 1, /*with_deacon=*/true);
  remove_host(context, host, plain, 1, /*with_deacon=*/true);
  sketch_run(context, run, threads);
  sketch_run(context, plain, 1);
  if (!context.large) return;
  remove_host(context, index_host(context, kLargeHostBases), run, threads, /*with_deacon=*/true);
  const SequencingRun tenfold = rewrite_run(run, "cat", 10, ".fq.gz");
  remove_host(context, host, tenfold, threads, /*with_deacon=*/false);
  sketch_run(context, tenfold, threads);
}

}  // namespace kindb::bench
