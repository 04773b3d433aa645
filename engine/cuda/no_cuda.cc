// What stands in for the CUDA files in a build without them.
#include "engine/cuda/device_filter.h"
#include "engine/cuda/device_sketches.h"
#include "engine/cuda/gpu.h"

namespace kindb {
namespace {

[[noreturn]] void fail_without_cuda(const std::string& remedy = "use SketchView, compare_batch and estimate_batch") {
  throw DeviceError("no GPU: this kindb was built without a CUDA compiler; " + remedy);
}

}  // namespace

std::unique_ptr<Gpu> open_gpu(int /*number*/, size_t /*memory*/, size_t /*openings*/) {
  fail_without_cuda("use device=cpu or auto");
}

DeviceSketchView::DeviceSketchView(const SketchParams& params, Score* scores) : params_(params), scores_(scores) {
  fail_without_cuda();
}
void DeviceSketchView::add_kmers(const uint64_t*, size_t, CudaStream) const { fail_without_cuda(); }
void DeviceSketchView::add_bases(const char*, size_t, CudaStream) const { fail_without_cuda(); }

void mark_on_device(const FilterView&, const char*, size_t, uint8_t*, CudaStream, bool) {
  fail_without_cuda("use Filter::mark");
}

void compare_device_batch(const SketchParams&, std::span<const Score>, std::span<const Score>, std::span<Counts>,
                          CudaStream) {
  fail_without_cuda();
}
std::vector<double> estimate_device_batch(const SketchParams&, std::span<const Score>, CudaStream, Estimator) {
  fail_without_cuda();
}

}  // namespace kindb
