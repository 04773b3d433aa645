#include "engine/cuda/sketcher.cuh"

namespace kindb::cuda {
namespace {

using Hash = unsigned long long;
constexpr int kWindowsPerThread = 128;

// Each thread rolls a window along its own stretch. Few hashes beat their bucket's smallest, which stays in cache, so
// reading it first spares nearly every atomic; a stale value only costs one.
__global__ void add_kmers(const char* letters, size_t length, SketchParams params, Hash* smallest) {
  const size_t first = (size_t{blockIdx.x} * blockDim.x + threadIdx.x) * kWindowsPerThread;
  KmerWindow window(params.k);
  for (size_t at = first; at < min(length, first + kWindowsPerThread + params.k - 1); ++at) {
    if (!window.push(letters[at])) continue;
    const uint64_t hash = hash_kmer(window.canonical(), params);
    Hash* bucket = smallest + bucket_of(hash, params);
    const Hash ordered = ordered_hash(hash, params);
    if (ordered < *bucket) atomicMin(bucket, ordered);
  }
}

class GpuSketcher final : public Sketcher {
 public:
  GpuSketcher(Memory& memory, const SketchParams& params)
      : params_(params), stream_(memory), smallest_(stream_, params.buckets) {
    smallest_.fill_bytes(0xFF);
  }

  [[nodiscard]] size_t piece_size() const override { return 1 << 20; }

  void add(std::string_view letters) override {
    if (letters.empty()) return;
    const Array<char> text(stream_, letters);
    add_kmers<<<divide_up(letters.size(), 128 * kWindowsPerThread), 128, 0, stream_>>>(text.data(), text.size(),
                                                                                       params_, smallest_.data());
    check_launch("sketching");
  }

  std::vector<Score> take() override {
    std::vector<Hash> smallest(params_.buckets);
    smallest_.download(smallest);
    smallest_.fill_bytes(0xFF);
    std::vector<Score> scores;
    for (const Hash hash : smallest) scores.push_back(score_of_smallest(hash, params_));
    return scores;
  }

 private:
  SketchParams params_;
  Stream stream_;
  Array<Hash> smallest_;
};

}  // namespace

std::unique_ptr<Sketcher> make_sketcher(Memory& memory, const SketchParams& params) {
  return std::make_unique<GpuSketcher>(memory, params);
}

}  // namespace kindb::cuda
