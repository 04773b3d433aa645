#include "engine/cuda/backend.cuh"
#include "engine/cuda/filter.cuh"
#include "engine/cuda/gpu.h"
#include "engine/cuda/inflate.cuh"
#include "engine/cuda/neighbours.cuh"
#include "engine/cuda/sketcher.cuh"

namespace kindb {
namespace {

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int number, size_t budget, std::string name)
      : name_(std::move(name)), memory_(number, budget), residence_(memory_), staging_(memory_) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] size_t peak_bytes() const override { return memory_.peak(); }

  [[nodiscard]] bool can_inflate() const override { return cuda::can_inflate(); }

  std::unique_ptr<GpuSketcher> make_sketcher(Runtime& runtime, const Recipe& recipe, int lanes,
                                             const ReadOptions& options) override {
    return cuda::make_sketcher(memory_, staging_, runtime, recipe, clear(memory_.budget() / 2) / lanes, options);
  }

  std::unique_ptr<GpuFilter> load_filter(Runtime& runtime, const FilterParams& params,
                                         std::span<const FilterLayer> layers, const std::stop_token& stop) override {
    const size_t bytes = bytes_of(layers) / 256 * 257;  // and a bit for each block
    if (bytes > memory_.budget() || params.smers() > kMostSmers) return nullptr;
    clear(bytes);
    return cuda::load_filter(memory_, staging_, runtime, params, layers, stop);
  }

  std::unique_ptr<GpuNeighbours> make_neighbours(Runtime& runtime, const ReceptorSet& set) override {
    return cuda::make_neighbours(memory_, runtime, set, clear(memory_.budget() / 2));
  }

  std::unique_ptr<Backend> make_backend(Runtime& runtime, const SearchRequest& request) override {
    return cuda::make_backend(residence_, runtime, request);
  }

  bool holds(const RowSet& rows) override {
    const std::lock_guard turn(residence_.turn);
    size_t held = 0;
    for (const auto& block : rows.blocks()) held += residence_.holds(block) ? block->rows : 0;
    return 2 * held > rows.size();
  }

 private:
  // Frees so much of the memory for another job, by dropping resident blocks if need be.
  size_t clear(size_t bytes) {
    memory_.make_current();
    const std::lock_guard turn(residence_.turn);
    residence_.make_room(memory_.budget() - bytes);
    return bytes;
  }
  std::string name_;
  cuda::Memory memory_;
  cuda::Residence residence_;
  cuda::Staging staging_;
};

}  // namespace

std::unique_ptr<Gpu> open_gpu(int number, size_t memory, size_t openings) {
  const std::string remedy = "; use device=cpu or auto";
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    const char* cause =
        status == cudaErrorInsufficientDriver ? "the NVIDIA driver is missing or too old" : cudaGetErrorString(status);
    throw DeviceError(std::string("no GPU: ") + cause + remedy);
  }
  const std::string gpu = "GPU " + std::to_string(number);
  if (number >= count)
    throw DeviceError("no " + gpu + ": this machine has " + std::to_string(count) + ", numbered from 0");
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, number), "reading its properties");
  if (properties.major < 8) {
    throw DeviceError(gpu + " (" + properties.name + ") is too old: kindb needs compute capability 8.0" + remedy);
  }
  cuda::check(cudaSetDevice(number), "starting");
  size_t free = 0, total = 0;
  cuda::check(cudaMemGetInfo(&free, &total), "reading its free memory");
  const size_t most = free / 10 * 8 / openings;
  return std::make_unique<CudaGpu>(number, memory != 0 ? std::min(memory, most) : most, properties.name);
}

}  // namespace kindb
