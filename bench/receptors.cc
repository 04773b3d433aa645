// The benchmarks of receptors.
#include <fmt/ranges.h>

#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <unordered_set>

#include "bench/harness.h"

namespace kindb::bench {
namespace {

// The first lines of the user's list, or else distinct junctions made of a V's start, an insert and a J's end.
std::vector<std::string> cdr3_list(const Context& context, size_t count) {
  std::vector<std::string> cdr3s;
  if (!context.cdr3s.empty()) {
    std::ifstream lines(context.cdr3s);
    for (std::string line; cdr3s.size() < count && std::getline(lines, line);) cdr3s.push_back(line);
    require(cdr3s.size() == count, fmt::format("the list has {} CDR3s", count));
    return cdr3s;
  }
  const std::array<std::string, 8> starts{"CASSL", "CASSQ", "CASSP", "CASSY", "CASSF", "CSARD", "CATSD", "CAWSV"};
  const std::array<std::string, 8> ends{"NTEAFF",  "YGYTF",   "SNQPQHF", "SYNEQFF",
                                        "NTGELFF", "STDTQYF", "QETQYF",  "SYEQYF"};
  constexpr std::string_view kInserted = "GGGGGGSSSRRRAAATTTLLPPQQDDEVVYNIFWKHM";
  std::mt19937_64 random(1);
  for (std::unordered_set<std::string> seen; cdr3s.size() < count;) {
    std::string cdr3 = starts[random() % 8].substr(0, 3 + random() % 3);
    for (size_t letters = 2 + random() % 4 + random() % 4; letters-- > 0;)
      cdr3 += kInserted[random() % kInserted.size()];
    if (cdr3 += ends[random() % 8].substr(random() % 3); seen.insert(cdr3).second) cdr3s.push_back(cdr3);
  }
  return cdr3s;
}

std::string text_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

// Both are whole processes, and must print the same.
void race(const Context& context, const std::string& job, const std::vector<std::string>& ours, std::string_view peer,
          bool installed, const std::vector<std::string>& theirs) {
  const std::filesystem::path our_output = context.scratch / "ours.txt", their_output = context.scratch / "theirs.txt";
  const double seconds = seconds_of([&] { run_program(ours, our_output); }, 3);
  if (!installed) return report(job, fmt::format("{:.2f} s", seconds), fmt::format("{} is not installed", peer));
  const double baseline = seconds_of([&] { run_program(theirs, their_output); });
  require(text_of(our_output) == text_of(their_output), fmt::format("{} gives the same", peer));
  report(job, fmt::format("{:.2f} s", seconds), fmt::format("{} {:.2f} s", peer, baseline),
         fmt::format("{:.1f}x", baseline / seconds));
}

struct ListJob {
  std::string title;
  std::filesystem::path list;
  std::span<const std::string> cdr3s;  // its lines
  std::string distance;
};

void for_each_list(const Context& context, const std::function<void(const ListJob&)>& run) {
  const std::vector<std::string> cdr3s = cdr3_list(context, 100 * context.rows);
  for (const auto& [count, distance] : {std::pair{cdr3s.size(), "1"}, {cdr3s.size() / 10 * 3, "2"}}) {
    const ListJob job{fmt::format("pairs of {} M CDR3s at distance {}", static_cast<double>(count) / 1e6, distance),
                      context.scratch / "cdr3.txt", std::span(cdr3s).first(count), distance};
    std::ofstream(job.list) << fmt::format("{}\n", fmt::join(job.cdr3s, "\n"));
    run(job);
  }
}

std::string count_pairs(const Context& context, const ListJob& job, const std::string& device) {
  const std::filesystem::path output = context.scratch / "ours.txt";
  run_program({context.kindb, "neighbors", job.list, "--distance", job.distance, "--count", "--device", device},
              output);
  return text_of(output);
}

void report_beside_xt_neighbor(const Context& context, const ListJob& job, const std::vector<std::string>& options,
                               std::string_view title, double seconds, std::string_view remark) {
  const std::string figure = fmt::format("{:.2f} s ({})", seconds, remark);
  if (!context.has_gpu) return report(title, figure, "XT-neighbor needs a GPU");
  if (!is_installed("xt_neighbor")) return report(title, figure, "XT-neighbor is not installed");
  const std::string table = context.scratch / "cdr3.csv";
  std::ofstream(table) << fmt::format("cdr3\n{}\n", fmt::join(job.cdr3s, "\n"));
  std::vector<std::string> peer{"xt_neighbor", "-i", table, "-n", std::to_string(job.cdr3s.size()), "-d", job.distance};
  peer.insert(peer.end(), options.begin(), options.end());
  const double theirs = seconds_of([&] { run_program(peer); });
  report(title, figure, fmt::format("XT-neighbor {:.1f} s", theirs), fmt::format("{:.1f}x", theirs / seconds));
}

}  // namespace

// XT-neighbor misses a few pairs, so kindb's count is checked against its own CPU search.
void receptor_pairs_on_gpu(const Context& context) {
  for_each_list(context, [&](const ListJob& job) {
    std::set<std::string> counts;
    const auto time_on = [&](const std::string& device) {
      return seconds_of([&] { counts.insert(count_pairs(context, job, device)); }, 3);
    };
    const double ours = time_on("gpu"), chosen = time_on("auto"), on_cores = time_on("cpu");
    require(counts.size() == 1, "the devices count alike");
    report_beside_xt_neighbor(context, job, {},
                              fmt::format("Count the {} {}, GPU", std::stoull(*counts.begin()), job.title), ours,
                              fmt::format("device=auto {:.2f}; cpu {:.2f}", chosen, on_cores));
  });
}

void writing_receptor_pairs(const Context& context) {
  const std::filesystem::path pairs = context.scratch / "pairs.tsv";
  const std::string device = context.has_gpu ? "gpu" : "cpu";
  for_each_list(context, [&](const ListJob& job) {
    const uint64_t count = std::stoull(count_pairs(context, job, device));
    const auto write = [&](std::vector<std::string> words) {
      words.insert(words.end(), {"--device", device, "--out", pairs});
      const double seconds = seconds_of([&] { run_program(words); });
      run_program({"wc", "-l", pairs}, context.scratch / "lines.txt");
      require(std::stoull(text_of(context.scratch / "lines.txt")) == count + 1, "the file has a header and every pair");
      std::filesystem::remove(pairs);
      return seconds;
    };
    // XT-neighbor writes three numbers for each pair, in no order.
    const double numbers = write({context.kindb, ":memory:",
                                  fmt::format("SELECT a_id, b_id, distance FROM repertoire_pairs({}, {})",
                                              sql::quote_text(job.list.string()), job.distance)});
    const double sorted = write({context.kindb, "neighbors", job.list, "--distance", job.distance});
    report_beside_xt_neighbor(
        context, job, {"-o", pairs},
        fmt::format("Write the {} {} to a file, {}", count, job.title, context.has_gpu ? "GPU" : "CPU"), numbers,
        fmt::format("{:.2f} s in order and with both CDR3s", sorted));
    std::filesystem::remove(pairs);
  });
}

void receptor_pairs(const Context& context) {
  const std::vector<std::string> cdr3s = cdr3_list(context, 100 * context.rows);
  bool has_symscan = true;
  try {
    run_program({"python3", "-c", "import symscan"});
  } catch (const std::exception&) {
    has_symscan = false;
  }
  const std::string script =
      "import sys, symscan\n"
      "print(len(symscan.get_neighbors_within(open(sys.argv[1]).read().split(), int(sys.argv[2]))[0]))";
  for (const auto& [count, distance] : {std::pair{cdr3s.size(), "1"}, {cdr3s.size() / 10, "2"}}) {
    const std::string list = context.scratch / "cdr3.txt";
    std::ofstream(list) << fmt::format("{}\n", fmt::join(std::span(cdr3s).first(count), "\n"));
    race(context, fmt::format("Count pairs of {} M CDR3s at distance {}", count / 1e6, distance),
         {context.kindb, "neighbors", list, "--distance", distance, "--count"}, "SymScan", has_symscan,
         {"python3", "-c", script, list, distance});
  }

  // A tenth of the rows repeat the commonest CDR3s, as public clones do.
  const std::string table = context.scratch / "repertoires.tsv";
  const size_t rows = cdr3s.size() / 5, repertoires = 20;
  std::ofstream out(table);
  out << "repertoire_id\tsequence_id\tduplicate_count\tv_call\tj_call\tjunction_aa\n";
  std::mt19937_64 random(1);
  for (size_t row = 0; row < rows; ++row) {
    const std::string& cdr3 = cdr3s[row % 10 == 0 ? row % (rows / repertoires) : row];
    out << fmt::format("S{:02}\tr{}\t{}\tTRBV{}\tTRBJ2-{}\t{}\n", row * repertoires / rows, row, 1 + random() % 5,
                       2 + random() % 20, 2 + cdr3[cdr3.size() - std::min<size_t>(4, cdr3.size())] % 6, cdr3);
  }
  out.close();
  const std::string threads = std::to_string(Settings::default_threads());
  for (const bool own_defaults : {true, false}) {
    std::vector<std::string> ours{context.kindb, "overlap", table},
        theirs{"compairr", "-m", table, "-d", "1", "-t", threads};
    own_defaults ? ours.insert(ours.end(), {"--metric", "hamming", "--genes", "vj"})
                 : theirs.insert(theirs.end(), {"-i", "-g"});
    race(context,
         fmt::format("Overlap of {} repertoires, {} M rows, {}", repertoires, rows / 1e6,
                     own_defaults ? "Hamming 1 with genes" : "Levenshtein 1"),
         ours, "CompAIRR", is_installed("compairr"), theirs);
  }
}

void receptor_lookups(const Context& context) {
  const std::vector<std::string> cdr3s = cdr3_list(context, 100 * context.rows);
  const std::string list = context.scratch / "cdr3.txt", path = context.scratch / "receptors.kindb";
  std::ofstream(list) << fmt::format("{}\n", fmt::join(cdr3s, "\n"));
  std::filesystem::remove(path), std::filesystem::remove(path + "-store");
  const std::string among = fmt::format("{} M CDR3s", cdr3s.size() / 1e6);
  report("`kindb add --receptors` of " + among,
         fmt::format("{:.1f} s",
                     seconds_of([&] { run_program({context.kindb, "add", path, "--receptors", "tcr", list}); })));
  const Catalogue catalogue(path);
  std::mt19937_64 random(1);
  for (const int distance : {1, 2}) {
    std::vector<double> times(200);
    for (double& time : times) {
      const std::string& query = cdr3s[random() % cdr3s.size()];
      time = seconds_of([&] {
        require(
            catalogue.db->value("SELECT count(cdr3) FROM receptor_search('tcr', ?, ?)", query, distance).integer() != 0,
            "it finds itself");
      });
    }
    const double first = times[0];
    std::ranges::sort(times);
    report(fmt::format("One `receptor_search` among {} at distance {}", among, distance),
           fmt::format("median {:.2f} ms, slowest of 200 {:.1f} ms, first {:.1f} ms", 1e3 * times[100],
                       1e3 * times.back(), 1e3 * first));
  }
  report("Every row of `receptor_pairs` at distance 1, through SQL",
         fmt::format("{:.1f} s", seconds_of([&] {
                       static_cast<void>(catalogue.text("SELECT sum(b_id - a_id) FROM receptor_pairs('tcr', 1)"));
                     })));
}

}  // namespace kindb::bench
