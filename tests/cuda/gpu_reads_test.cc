// Reads that stream through a GPU give what the cores give, errors included.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/filter/split.h"
#include "engine/runtime/gpu.h"
#include "engine/sketch/file_sketches.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/genomes.h"

namespace kindb::test {
namespace {

// A batch is then about 100 kB, so small files have many.
constexpr size_t kSmallGpuMemory = 8 << 20;

struct ReadLayout {
  bool fastq = true;
  std::string line_end = "\n";
  size_t width = 1 << 30;  // of FASTA's lines
  bool repeats_title = false;
};

std::string spell_read(const std::string& title, const std::string& letters, const ReadLayout& layout) {
  if (!layout.fastq) return fasta(title, letters, layout.width, layout.line_end);
  std::string qualities(letters.size(), 'F');
  if (!qualities.empty()) qualities[0] = "@+>F"[letters[0] >> 1 & 3];
  return fmt::format("@{1}{0}{2}{0}+{3}{0}{4}{0}", layout.line_end, title, letters, layout.repeats_title ? title : "",
                     qualities);
}

class GpuReads : public OnBackend {
 protected:
  // Mostly short, from the host or not, with errors; a few are empty, long, or have other letters.
  std::vector<std::string> make_reads(size_t count, const ReadLayout& layout = {}, std::string_view suffix = "") {
    std::vector<std::string> records;
    while (records.size() < count) {
      const size_t length = random_() % 100 == 0 ? random_() % 2 * 3000 : random_() % 200;
      const std::string& genome = random_() % 3 == 0 ? host_ : other_;
      std::string letters = mutated(genome.substr(random_() % (genome.size() - length), length), 0.02, random_);
      if (length != 0 && random_() % 5 == 0) letters[random_() % length] = "NnacgturyUX"[random_() % 11];
      records.push_back(spell_read(fmt::format("read{}{}", records.size(), suffix), letters, layout));
    }
    return records;
  }
  static std::string join(const std::vector<std::string>& records) { return fmt::format("{}", fmt::join(records, "")); }

  struct Sketches {
    std::vector<std::tuple<Sketch, std::optional<std::string>, std::optional<int>>> all;
    std::string error;
    size_t on_gpu = 0;
  };
  static Sketches sketch(Runtime& runtime, const std::vector<std::string>& paths, const Recipe& recipe,
                         bool per_record) {
    FileSketches files(runtime, {Sample{paths, std::filesystem::file_size(paths[0])}}, recipe, per_record);
    Sketches made;
    made.error = error_of([&] {
      while (const auto one = files.next()) made.all.emplace_back(one->sketch, one->name, one->min_count);
    });
    made.on_gpu = files.sketched_on_gpu();
    return made;
  }
  // Returns what the GPU made.
  Sketches expect_same_sketches(const std::vector<std::string>& paths, const Recipe& recipe, bool per_record = false) {
    const Sketches expected = sketch(cores_, paths, recipe, per_record), made = sketch(gpu_, paths, recipe, per_record);
    EXPECT_EQ(made.error, expected.error);
    EXPECT_TRUE(!made.error.empty() || made.all == expected.all) << paths[0] << ", min_count " << recipe.min_count;
    EXPECT_LE(gpu_.choose_gpu(0, 0)->peak_bytes(), kSmallGpuMemory);
    return made;
  }

  Scratch scratch_;
  Random random_{1};
  std::string host_ = random_bases(10000, random_);
  std::string other_ = random_bases(10000, random_);
  Runtime cores_{{.device = DeviceChoice::kCpu, .threads = 2}};
  Runtime gpu_{{.device = DeviceChoice::kGpu, .threads = 2, .gpu_memory = kSmallGpuMemory}};
};
RUN_ON(only_gpu, GpuReads);

TEST_P(GpuReads, PairsGiveTheCoresSketchAtEveryMinCount) {
  const std::vector paths{scratch_.write("R1.fq.gz", gzip(join(make_reads(1500)))),
                          scratch_.write("R2.fq", join(make_reads(1500, {.line_end = "\r\n"})))};
  for (const int min_count : {Recipe::kByCoverage, 1, 2, 4}) {
    Recipe recipe{.params = {.k = 31 - 2 * min_count,
                             .buckets = 256,
                             .hash = min_count == 2 ? HashKind::kBbtools : HashKind::kSplitmix},
                  .min_count = min_count};
    if (min_count == 2)
      recipe.use(Blacklist::read(std::make_unique<PrefixedStream>(fasta("b", host_)), "list", recipe.params));
    EXPECT_EQ(expect_same_sketches(paths, recipe).on_gpu, 1);
  }
}

// Their scores are those of larger hashes, so they sort in another place.
TEST_P(GpuReads, TheRarestHashesAreCountedAsOnTheCores) {
  const std::string reads =
      scratch_.write("reads.fq", join(make_reads(500)) + spell_read("a", std::string(26, 'G'), {}));
  for (const int min_count : {1, 2, 3}) {
    // This seed makes the input of that k-mer's hash 0.
    const Recipe recipe{.params = {.k = 25, .buckets = 256, .seed = (uint64_t{1} << 50) - 1}, .min_count = min_count};
    EXPECT_EQ(expect_same_sketches({reads}, recipe).on_gpu, 1);
  }
}

TEST_P(GpuReads, EachRecordGivesTheCoresSketchAndName) {
  const Recipe recipe{.params = {.buckets = 256}};
  for (const ReadLayout& layout : {ReadLayout(), ReadLayout{.fastq = false, .line_end = "\r\n", .width = 60}}) {
    std::vector<std::string> records = make_reads(1000, layout, "\tof a run");
    records[500] = spell_read("long", random_bases(60000, random_), layout);
    EXPECT_EQ(expect_same_sketches({scratch_.write("sound", join(records))}, recipe, /*per_record=*/true).on_gpu, 1000);
    records.push_back(spell_read(" name", "ACGT", layout));
    const size_t on_gpu = expect_same_sketches({scratch_.write("odd", join(records))}, recipe, true).on_gpu;
    EXPECT_TRUE(on_gpu > 0 && on_gpu <= 1000) << on_gpu;
  }
}

TEST_P(GpuReads, AFaultOrAnOddityLateInASampleIsLeftToTheCores) {
  const std::string text = join(make_reads(1000)), packed = gzip(text);
  for (const std::string& content :
       {text + "@r\nACGT\n+\nFFF\n", packed.substr(0, packed.size() - 3), text + "@r\nAC\nGT\n+\nFFFF\n",
        text + spell_read("r", random_bases(300000, random_), {})})
    EXPECT_EQ(expect_same_sketches({scratch_.write("reads.fq", content)}, {.params = {.buckets = 256}}).on_gpu, 0);
}

TEST_P(GpuReads, ManySamplesTakeTurnsAndKeepTheirOrder) {
  std::vector<Sample> samples;
  for (int sample = 0; sample < 12; ++sample) {
    const std::string text = (sample % 3 == 0 ? "\n" : "") + join(make_reads(100));
    samples.push_back({{scratch_.write(fmt::format("{}.fq", sample), text)}, text.size()});
  }
  Runtime runtime({.threads = 6, .decompression = Decompression::kGpu});
  FileSketches made(runtime, samples, {}), expected(cores_, samples, {});
  while (const auto one = expected.next()) EXPECT_TRUE(made.next().value().sketch == one->sketch);
  EXPECT_EQ(made.sketched_on_gpu(), 8);
}

TEST_P(GpuReads, APipeIsReadOnce) {
  const Finished added =
      run({built("kindb"), "add", scratch_ / "a.kindb", "-", "--device", "gpu"}, join(make_reads(100)));
  EXPECT_EQ(added.status, 0) << added.err;
  EXPECT_EQ(run({built("kindb"), scratch_ / "a.kindb", "SELECT contigs FROM genomes"}).out, "contigs\n100\n");
}

class GpuSplit : public GpuReads {
 protected:
  struct Split {
    std::vector<std::string> texts;
    std::vector<uint64_t> counts;
    std::string error;
    uint64_t reads = 0;
    uint64_t on_gpu = 0;
  };

  static std::string text_of(const std::string& path) {
    std::string text, piece(1 << 16, 0);
    for (const auto bytes = open_bytes(path); const size_t count = bytes->read(piece);) text.append(piece, 0, count);
    return text;
  }

  Split split(Runtime& runtime, const std::vector<MateFiles>& samples, uint64_t fails_after = UINT64_MAX) {
    std::vector<std::string> paths;
    for (const std::string& name : outputs_) paths.push_back(name.empty() ? "" : scratch_ / name);
    Split made;
    made.error = error_of([&] {
      const auto observe = [&](const ClassifiedReads& batch) {
        for (const Tally& tally : batch.counts.classes) made.on_gpu += batch.counts.on_gpu ? tally.reads : 0;
      };
      const auto poll = [&] {
        if (made.on_gpu < fails_after) return;
        fails_after = UINT64_MAX;
        throw DeviceError("it fell off the bus");
      };
      for (const Tally& tally :
           write_classes(runtime, {{filter_}, 1, samples, options_}, paths, poll, observe).classes) {
        made.counts.insert(made.counts.end(), {tally.reads, tally.bases});
        made.reads += tally.reads;
      }
      for (const std::string& path : paths) made.texts.push_back(path.empty() ? "" : text_of(path));
    });
    return made;
  }
  // Returns what the GPU made.
  Split expect_same_split(const std::vector<MateFiles>& samples) {
    const Split expected = split(cores_, samples), made = split(gpu_, samples);
    EXPECT_EQ(made.error, expected.error);
    EXPECT_EQ(made.counts, expected.counts) << samples[0].path;
    EXPECT_TRUE(made.texts == expected.texts) << samples[0].path;
    EXPECT_LE(gpu_.choose_gpu(0, 0)->peak_bytes(), kSmallGpuMemory);
    return made;
  }
  Split expect_same_split(const std::string& first, const std::string& second = "") {
    return expect_same_split({{scratch_.write("R1", first), second.empty() ? "" : scratch_.write("R2", second)}});
  }

  std::shared_ptr<const Filter> filter_of(const std::string& letters) {
    const FilterOptions options;
    SequencePacker packer(options.params);
    SequenceReader reader = SequenceReader::of_text(letters);
    packer.add(reader);
    return std::make_shared<Filter>(Filter(options).with({{packer.bytes}}, cores_));
  }

  std::shared_ptr<const Filter> filter_ = filter_of(host_);
  std::vector<std::string> outputs_{"clean.gz", "", "host", ""};
  ScreenOptions options_;
};
RUN_ON(only_gpu, GpuSplit);

TEST_P(GpuSplit, UsualLayoutsStayOnTheGpuToTheirLastRead) {
  for (const ReadLayout& layout :
       {ReadLayout(), ReadLayout{.line_end = "\r\n", .repeats_title = true}, ReadLayout{.fastq = false},
        ReadLayout{.fastq = false, .line_end = "\r\n", .width = 7}}) {
    std::vector<std::string> records = make_reads(1200, layout);
    records.push_back(spell_read("last", host_, layout));
    const std::string text = join(records), unended = text.substr(0, text.size() - layout.line_end.size());
    for (const std::string& content : {gzip(text), unended, bgzf(text + layout.line_end + layout.line_end)}) {
      const Split made = expect_same_split(content);
      EXPECT_EQ(made.on_gpu, records.size());
      EXPECT_GT(made.counts.at(2), 200);
    }
  }
}

TEST_P(GpuSplit, MatesKeepInStepInTwoFilesOrOne) {
  const std::vector first = make_reads(1500, {}, "/1"), second = make_reads(1500, {}, "/2 " + std::string(300, 'x'));
  std::string interleaved;
  for (size_t pair = 0; pair < first.size(); ++pair) interleaved += first[pair] + second[pair];
  for (const auto& outputs : std::vector<std::vector<std::string>>{
           {"1.gz", "2.gz", "", ""}, {"", "", "both.zst", ""}, {"both", "", "1", "2.gz"}, {}}) {
    outputs_ = outputs;
    options_.min_hits = outputs.empty() ? std::optional(40) : std::nullopt;
    EXPECT_EQ(expect_same_split(gzip(join(first)), join(second)).on_gpu, 3000);
    EXPECT_EQ(expect_same_split(interleaved).on_gpu, 3000);
  }
}

TEST_P(GpuSplit, TheCoresGoOnFromAFaultOrAnOddity) {
  const std::vector first = make_reads(1200, {}, "/1"), second = make_reads(1200, {}, "/2");
  const std::string mates = join(second), packed = gzip(join(first));
  const auto with = [&](const std::string& record) {
    std::vector records = first;
    records[1100] = record;
    return join(records);
  };
  for (const std::string& content :
       {with(first[1099]), with("@read1100/3\nA\n+\nF\n"), with(first[1100] + "\n"),
        with("@read1100/1\nAC\nGT\n+\nFFFF\n"), with("@read1100/1\rx\nA\n+\nF\n"), with("@read1100/1\nAC\n+\nF \n"),
        with("@read1100/1\nA C\n+\nFFF\n"), with("@read1100/1\nA\n+other\nF\n"), with("@read1100/1\nEFIL\n+\nFFFF\n"),
        with("read1100/1\nA\n+\nF\n"), with(spell_read("read1100/1", random_bases(300000, random_), {})),
        join(first) + first[0], join(first) + "@", join({first.begin(), first.end() - 1})}) {
    const Split made = expect_same_split(content, mates);
    EXPECT_TRUE(made.on_gpu > 0 && (made.on_gpu < 2400 || !made.error.empty())) << made.on_gpu << made.error;
  }
  EXPECT_THAT(expect_same_split(std::string(packed).replace(packed.size() - 8, 4, "CRC?"), mates).error,
              testing::HasSubstr("checksum"));
}

TEST_P(GpuSplit, AGpuThatFailsPartWayFollowsThePolicy) {
  const std::vector<std::string> first(50, gzip(join(make_reads(1200, {}, "/1")))),
      second(50, gzip(join(make_reads(1200, {}, "/2"))));
  const MateFiles sample{scratch_.write("R1.fq.gz", join(first)), scratch_.write("R2.fq.gz", join(second))};
  EXPECT_EQ(split(gpu_, {sample}, /*fails_after=*/1000).error, "it fell off the bus");
  Runtime automatic({.threads = 1, .memory = 64 << 20});
  ASSERT_NE(automatic.choose_gpu(1e9, 0), nullptr);
  const Split made = split(automatic, std::vector(4, sample), /*fails_after=*/1000);
  EXPECT_TRUE(made.on_gpu >= 1000 && made.on_gpu < made.reads / 4) << made.on_gpu;
  EXPECT_TRUE(made.texts == split(cores_, std::vector(4, sample)).texts);
  EXPECT_THAT(automatic.take_warnings(), testing::ElementsAre(testing::HasSubstr("uses the CPU")));
}

TEST_P(GpuSplit, SamplesThatOnlyTogetherRepayAGpuShareIt) {
  const MateFiles sample{scratch_.write("reads.fq.gz", join(std::vector(150, gzip(join(make_reads(1200)))))), ""};
  Runtime automatic({.threads = 1});
  ClassifyJob job{{filter_}, 1, {sample}, {}, {Compression::kGzip}};
  EXPECT_EQ(open_splitter(automatic, job, nullptr), nullptr);
  job.samples.assign(100, sample);
  EXPECT_NE(open_splitter(automatic, job, nullptr), nullptr);

  Runtime cramped({.threads = 1, .gpu_memory = kSmallGpuMemory});
  EXPECT_EQ(open_splitter(cramped, job, nullptr), nullptr);

  job.splitter = open_splitter(gpu_, job, nullptr);
  job.samples = {{scratch_.write("few.fq", join(make_reads(300))), ""}};
  const Split expected = split(cores_, job.samples);
  for (const std::string name : {"first.gz", "second"}) {
    EXPECT_TRUE(write_classes(gpu_, job, std::array{scratch_ / name}, nullptr).on_gpu);
    EXPECT_TRUE(text_of(scratch_ / name) == expected.texts.at(0));
  }
}

TEST_P(GpuSplit, ASampleThatIsLeftToTheCoresKeepsItsPlace) {
  const std::string text = join(make_reads(300));
  const MateFiles usual{scratch_.write("usual.fq", text), ""}, odd{scratch_.write("odd.fq", "\xEF\xBB\xBF" + text), ""};
  EXPECT_EQ(expect_same_split({odd, usual, {scratch_.write("empty.fq", ""), ""}, odd, odd, usual}).on_gpu, 600);
  outputs_ = {"1", "2"};
  EXPECT_THAT(expect_same_split({usual}).error, testing::HasSubstr("no mates"));
}

TEST_P(GpuSplit, AnyOneChangedByteGivesTheCoresResult) {
  outputs_ = {"clean", "", "host", ""};
  for (int trial = 0; trial < count_from_environment("KINDB_READ_TRIALS", 200); ++trial) {
    std::string text =
        join(make_reads(4, {.fastq = trial % 2 == 0, .line_end = trial % 3 == 0 ? "\r\n" : "\n", .width = 50}));
    // Line ends and what follows them decide the most.
    const size_t at =
        trial % 5 == 0 ? random_() % text.size() : text.find('\n', random_() % text.size()) + random_() % 3 - 1;
    text.replace(at, random_() % 2, random_() % 2, "\n\r \t@+>;-.*?E\xEF"[random_() % 15]);
    SCOPED_TRACE(text);
    expect_same_split(text);
  }
}

TEST_P(GpuSplit, ChromosomesAreJudgedAndSketchedAsOnTheCores) {
  const std::string other = random_bases(1'100'000, random_);
  const std::string text =
      fasta("a", other) + fasta("b", "ACGT") + fasta("c", other + host_, 1 << 30) + fasta("d", host_);
  const std::string path = scratch_.write("genome.fa", text);
  Runtime ample(settings());
  outputs_ = {"clean", "", "host", ""};
  const Split made = split(ample, {{path, ""}});
  EXPECT_EQ(made.on_gpu, 4);
  EXPECT_EQ(made.counts.at(2), 2);
  EXPECT_TRUE(made.texts == split(cores_, {{path, ""}}).texts);
  const Sketches sketches = sketch(ample, {path}, {}, /*per_record=*/true);
  EXPECT_EQ(sketches.on_gpu, 4);
  EXPECT_TRUE(sketches.all == sketch(cores_, {path}, {}, /*per_record=*/true).all);
}

TEST_P(GpuSplit, RealFilesGiveTheCoresResult) {
  REQUIRE_REFERENCE_DATA();
  size_t on_gpu = 0;
  for (const auto& file : std::filesystem::directory_iterator(reference_data("fastx"))) {
    on_gpu += expect_same_split({{file.path(), ""}}).on_gpu != 0 ? 1 : 0;
    expect_same_sketches({file.path()}, {.params = {.buckets = 256}}, /*per_record=*/true);
  }
  EXPECT_GE(on_gpu, 15);
}

TEST_P(GpuSplit, ARealIlluminaRunStaysOnTheGpuAndGivesTheCoresResult) {
  REQUIRE_REFERENCE_DATA();
  const std::string run = reference_data("genomes/reads/SRR059298_10k.fq.gz");
  filter_ = filter_of(read_inflated("examples/genomes/dwv.fa.gz"));
  const Split made = expect_same_split({{run, ""}});
  EXPECT_EQ(made.on_gpu, 10'000);
  EXPECT_THAT(made.counts, testing::Each(testing::Gt(100)));
  expect_same_sketches({run}, {.params = {.buckets = 256}});
}

}  // namespace
}  // namespace kindb::test
