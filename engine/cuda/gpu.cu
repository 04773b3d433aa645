#include "engine/cuda/gpu.cuh"

namespace kindb {

std::unique_ptr<Gpu> open_gpu(int number, size_t memory, size_t openings) {
  const std::string remedy = "; use device=cpu or auto";
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    const char* cause =
        status == cudaErrorInsufficientDriver ? "the NVIDIA driver is missing or too old" : cudaGetErrorString(status);
    throw GpuUnavailable(std::string("no GPU: ") + cause + remedy);
  }
  const std::string gpu = "GPU " + std::to_string(number);
  if (number >= count)
    throw GpuUnavailable("no " + gpu + ": this machine has " + std::to_string(count) + ", numbered from 0");
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, number), "reading its properties");
  if (properties.major < 8) {
    throw GpuUnavailable(gpu + " (" + properties.name + ") is too old: kindb needs compute capability 8.0" + remedy);
  }
  cuda::check(cudaSetDevice(number), "starting");
  size_t free = 0, total = 0;
  cuda::check(cudaMemGetInfo(&free, &total), "reading its free memory");
  const size_t most = free / 10 * 8 / openings;
  return std::make_unique<cuda::CudaGpu>(number, memory != 0 ? std::min(memory, most) : most, properties.name);
}

}  // namespace kindb
