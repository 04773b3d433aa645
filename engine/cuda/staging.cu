#include <algorithm>

#include "engine/cuda/staging.cuh"

namespace kindb::cuda {

static void send(const Staging::Buffer& buffer, void* to, size_t bytes, const Stream& stream) {
  check(cudaMemcpyAsync(to, buffer.memory.get(), bytes, cudaMemcpyHostToDevice, stream), "uploading");
  check(cudaEventRecord(buffer.uploaded.get(), stream), "uploading");
}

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
    send(*buffer, to + done, count, stream);
  }
  return done;
}

void Staging::upload(void* to, size_t count, size_t item_bytes,
                     const std::function<void(size_t, std::span<std::byte>)>& fill, const Stream& stream,
                     Runtime& runtime, const std::stop_token& stop) {
  const size_t at_once = kBytes / item_bytes;
  runtime.parallel_for(divide_up(count, at_once), [&](size_t piece, int) {
    throw_if_stopped(stop);
    const Loan buffer = borrow(runtime.settings());
    const size_t first = piece * at_once, items = std::min(at_once, count - first);
    for (size_t i = 0; i < items; ++i) fill(first + i, {&buffer->memory[i * item_bytes], item_bytes});
    send(*buffer, static_cast<std::byte*>(to) + first * item_bytes, items * item_bytes, stream);
  });
}

}  // namespace kindb::cuda
