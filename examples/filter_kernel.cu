// Passes a filter's view by value to a kernel of your own, which counts the k-mers of a sequence that it holds.
//
//   filter_kernel examples/genomes/lambda.fa.gz GGGCGGCGACCTCGCGGGTTTTCGCTATTTATGAAAATTTTCC
#include <engine/filter/filter.h>

#include <cstdio>
#include <cstring>

// One thread a k-mer.
__global__ void count_hits(kindb::FilterView filter, const char* letters, size_t size, unsigned* hits) {
  const size_t at = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (at + filter.params.k <= size && filter.contains(letters + at)) atomicAdd(hits, 1);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw kindb::DeviceError(cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> to_device(const T* values, size_t count) {
  T* copy = nullptr;
  check(cudaMalloc(&copy, count * sizeof(T)));
  const std::shared_ptr<T> owner(copy, cudaFree);
  check(cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice));
  return owner;
}

int main(int argc, char** argv) try {
  using namespace kindb;
  if (argc != 3) throw InputError("give a reference and a sequence");
  Runtime runtime;
  const FilterOptions options;
  SequencePacker reference(options.params);
  SequenceReader reader(open_bytes(argv[1]), argv[1]);
  reference.add(reader);
  const Filter filter = Filter(options).with({{reference.bytes}}, runtime);
  if (filter.layers().empty()) throw InputError("the reference has no k-mers");

  const FilterLayer& layer = filter.layers()[0];  // a filter made in one step has no other
  const std::vector<FilterBlock> blocks = layer.copy_blocks();
  const size_t size = std::strlen(argv[2]);
  unsigned hits = 0;
  const auto device_blocks = to_device(blocks.data(), blocks.size());
  const auto device_letters = to_device(argv[2], size + 1);
  const auto device_hits = to_device(&hits, 1);
  count_hits<<<size / 256 + 1, 256>>>(layer.view_of(device_blocks.get(), options.params), device_letters.get(), size,
                                      device_hits.get());
  check(cudaGetLastError());
  check(cudaMemcpy(&hits, device_hits.get(), sizeof hits, cudaMemcpyDeviceToHost));
  std::printf("%u\n", hits);
} catch (const std::exception& error) {
  std::fprintf(stderr, "filter_kernel: %s\n", error.what());
  return 1;
}
