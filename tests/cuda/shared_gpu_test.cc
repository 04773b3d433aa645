// A GPU that runs out of memory because another program took it, and one that several jobs share.
#include <cuda_runtime.h>

#include "engine/filter/marker.h"
#include "engine/receptors/pair_summaries.h"
#include "engine/runtime/gpu.h"
#include "engine/search/search.h"
#include "engine/sketch/file_sketches.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/receptors.h"

namespace kindb::test {
namespace {

// Holds all of the GPU's free memory while it lives.
class Hog {
 public:
  Hog() {
    for (size_t bytes = size_t{64} << 30; bytes >= 1 << 20; bytes /= 2) {
      for (void* block = nullptr; cudaMalloc(&block, bytes) == cudaSuccess;) blocks_.emplace_back(block, cudaFree);
    }
    static_cast<void>(cudaGetLastError());
  }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

class SharedGpu : public OnBackend {
 protected:
  static Runtime started(DeviceChoice device, size_t gpu_memory = 0) {
    return Runtime({.device = device, .threads = 1, .gpu_memory = gpu_memory});
  }

  // `job` must give the cores' result with a warning under device=auto, and fail under device=gpu.
  template <class Job>
  void expect_the_policy(Job job) {
    const auto expected = job(cores_);
    for (const DeviceChoice device : {DeviceChoice::kAuto, DeviceChoice::kGpu}) {
      Runtime runtime = started(device);
      ASSERT_NE(runtime.choose_gpu(1e9, 0), nullptr);
      const Hog hog;
      if (device == DeviceChoice::kGpu) {
        EXPECT_THROW(job(runtime), DeviceError);
        continue;
      }
      EXPECT_TRUE(job(runtime) == expected);
      EXPECT_THAT(runtime.take_warnings(), testing::ElementsAre(testing::HasSubstr("uses the CPU")));
      EXPECT_EQ(runtime.choose_gpu(1e9, 0), nullptr);
    }
  }

  static SearchRequest many_pairs() {
    const SketchParams params;
    SearchRequest request = SearchRequest::pairs(RowSet::copy_of(params, awkward_sketches(3000, params, 1)));
    request.criteria.min_equal = 100;
    return request;
  }
  static std::vector<Hit> hits_of(Search& search) {
    std::vector<Hit> hits;
    while (const Tile* tile = search.next()) hits.insert(hits.end(), tile->hits.begin(), tile->hits.end());
    return hits;
  }
  Filter filter_of_genome(Runtime& runtime) const {
    const FilterOptions options;
    SequencePacker packer(options.params);
    SequenceReader reader = SequenceReader::of_text(genome_);
    packer.add(reader);
    return Filter(options).with({{packer.bytes}}, runtime);
  }
  ReceptorSet receptors() {
    ReceptorSet set({2}, /*two_sets=*/false);
    for (int id = 0; id < 100000; ++id) set.add(id, OwnedReceptor{.cdr3 = "CAS" + random_bases(13, random_)}.view(), 0);
    set.finish(cores_);
    return set;
  }

  Runtime cores_{{.device = DeviceChoice::kCpu}};
  Random random_{1};
  std::string genome_ = random_bases(10'000'000, random_);
};
RUN_ON(only_gpu, SharedGpu);

TEST_P(SharedGpu, AFailedSearchFollowsThePolicy) {
  expect_the_policy([request = many_pairs()](Runtime& runtime) {
    Search search(runtime, request);
    return hits_of(search);
  });
}

TEST_P(SharedGpu, ASearchThatFailsPartWayGoesOnFromThere) {
  const SearchRequest request = many_pairs();
  Runtime runtime = started(DeviceChoice::kAuto);
  ASSERT_NE(runtime.choose_gpu(1e9, 0), nullptr);
  Search search(runtime, request, Range{0, 4}), on_cores(cores_, request, Range{4, 3000});
  hits_of(search);
  EXPECT_EQ(search.stats().device(), "gpu 0");
  const Hog hog;
  search.resume({4, 3000});
  EXPECT_TRUE(hits_of(search) == hits_of(on_cores));
  EXPECT_EQ(search.stats().device(), "cpu");
}

TEST_P(SharedGpu, FailedSketchingFollowsThePolicy) {
  const Scratch scratch;
  const std::string path = scratch.write("genome.fa", fasta("genome", genome_));
  expect_the_policy([&](Runtime& runtime) {
    FileSketches files(runtime, std::vector(100, Sample{{path}, std::filesystem::file_size(path)}), {});
    std::vector<Sketch> sketches;
    while (const auto sketched = files.next()) sketches.push_back(sketched->sketch);
    return sketches;
  });
}

TEST_P(SharedGpu, AFailedFilterFollowsThePolicy) {
  const std::string letters = mutated(genome_.substr(0, 100000), 0.02, random_);
  expect_the_policy([&](Runtime& runtime) { return filter_of_genome(runtime).mark(letters); });
}

TEST_P(SharedGpu, AFailedReceptorSearchFollowsThePolicy) {
  expect_the_policy([set = receptors()](Runtime& runtime) {
    NeighbourJob job{set, runtime, {}};
    return count_pairs(job);
  });
}

TEST_P(SharedGpu, GpuMemoryBoundsAllOfAProcesssJobsTogether) {
  constexpr size_t kBudget = 64 << 20;
  Runtime one = started(DeviceChoice::kGpu, kBudget), other = started(DeviceChoice::kGpu, kBudget);
  const Filter filter = filter_of_genome(cores_);
  std::deque<Marker> markers;
  for (int copy = 0; copy < 6; ++copy)
    markers.emplace_back(copy % 2 == 0 ? one : other, filter, Marker::Job{}).check_gpu(nullptr);
  EXPECT_TRUE(markers.front().on_gpu());
  EXPECT_FALSE(markers.back().on_gpu());
  while (markers.size() > 1) markers.pop_back();

  const SearchRequest request = many_pairs();
  Search search(other, request), on_cores(cores_, request);
  const ReceptorSet set = receptors();
  NeighbourJob job{set, one, {}}, job_on_cores{set, cores_, {}};
  EXPECT_TRUE(hits_of(search) == hits_of(on_cores));
  EXPECT_EQ(count_pairs(job), count_pairs(job_on_cores));
  EXPECT_EQ(one.choose_gpu(0, 0), other.choose_gpu(0, 0));
  EXPECT_LE(one.choose_gpu(0, 0)->peak_bytes(), kBudget);
}

}  // namespace
}  // namespace kindb::test
