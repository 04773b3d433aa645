#include <algorithm>

#include "engine/cuda/staging.cuh"

namespace kindb::cuda {

void Staging::Return::operator()(Buffer* buffer) const {
  const std::lock_guard lock(to->mutex_);
  to->idle_.emplace_back(buffer);
  to->returned_.notify_one();
}

Staging::Loan Staging::borrow(const Settings& settings) {
  const size_t most_buffers =
      std::clamp<size_t>(settings.memory / 4 / settings.gpu_numbers.size() / kBytes, 2, 2 * settings.threads);
  memory_.make_current();
  std::unique_lock lock(mutex_);
  if (buffers_ < most_buffers && (idle_.empty() || cudaEventQuery(idle_.front()->uploaded.get()) != cudaSuccess)) {
    Loan buffer(new Buffer{Stream(memory_)}, {this});
    ++buffers_;
    return buffer;
  }
  returned_.wait(lock, [&] { return !idle_.empty(); });
  Loan buffer(idle_.front().release(), {this});
  idle_.pop_front();
  lock.unlock();
  check(cudaEventSynchronize(buffer->uploaded.get()), "uploading");
  return buffer;
}

size_t Staging::upload(ByteStream& from, char* to, size_t length, const Stream& stream, const Settings& settings) {
  size_t done = 0;
  for (size_t count = kBytes; done < length && count != 0; done += count) {
    const Loan buffer = borrow(settings);
    count = from.read({reinterpret_cast<char*>(buffer->memory.get()), std::min(kBytes, length - done)});
    check(cudaMemcpyAsync(to + done, buffer->memory.get(), count, cudaMemcpyHostToDevice, stream), "uploading");
    check(cudaEventRecord(buffer->uploaded.get(), stream), "uploading");
  }
  return done;
}

}  // namespace kindb::cuda
