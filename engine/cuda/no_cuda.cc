#include "engine/cuda/gpu.h"

namespace kindb {

std::unique_ptr<Gpu> open_gpu(int /*number*/, size_t /*memory*/) {
  throw DeviceError("no GPU: this kindb was built without a CUDA compiler; use device=cpu or auto");
}

}  // namespace kindb
