#include "engine/cuda/inflate.cuh"

#ifdef KINDB_NVCOMP_LIBRARY

#include <dlfcn.h>
#include <nvcomp/crc32.h>
#include <nvcomp/gzip.h>

#include <algorithm>
#include <cstring>
#include <vector>
#endif

namespace kindb::cuda {

#ifdef KINDB_NVCOMP_LIBRARY
namespace {

// Linking it would make every process load it, and make it a requirement.
void* library() {
  static void* const handle = [] {
    void* found = dlopen(std::strrchr(KINDB_NVCOMP_LIBRARY, '/') + 1, RTLD_NOW);
    return found != nullptr ? found : dlopen(KINDB_NVCOMP_LIBRARY, RTLD_NOW);
  }();
  return handle;
}

template <class Function, class... Arguments>
void call(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Function*>(dlsym(library(), name));
  if (function == nullptr || function(arguments...) != nvcompSuccess)
    throw DeviceError(std::string("GPU failed in ") + name);
}
#define KINDB_NVCOMP(function, ...) call<decltype(function)>(#function, __VA_ARGS__)

// One block a file. nvCOMP stops after one member, which passes for the whole file if it has the same trailer as the
// last; so those eight bytes must occur nowhere else.
__global__ void check_members(const GzipFile* files, const nvcompStatus_t* statuses, const size_t* lengths,
                              const uint32_t* crcs, FileTally* tallies) {
  const GzipFile file = files[blockIdx.x];
  const uint64_t trailer = uint64_t{file.text.length} << 32 | crcs[blockIdx.x];
  bool sound = statuses[blockIdx.x] == nvcompSuccess && lengths[blockIdx.x] == file.text.length;
  const auto* words = reinterpret_cast<const uint64_t*>(file.bytes);
  for (size_t word = threadIdx.x; 8 * word + 8 <= file.length; word += blockDim.x) {
    const uint64_t low = words[word], high = 8 * word + 8 < file.length ? words[word + 1] : 0;
    for (int byte = 0; byte < 8; ++byte) {
      const bool matches = (byte == 0 ? low : low >> 8 * byte | high << (64 - 8 * byte)) == trailer;
      const size_t end = 8 * word + byte + 8;
      if (end <= file.length && matches != (end == file.length)) sound = false;
    }
  }
  if (!sound) tallies[file.number].doubtful = 1;
}

template <class T, class Get>
Array<T> gather(const Stream& stream, std::span<const GzipFile> files, Get get) {
  std::vector<T> values(files.size());
  std::ranges::transform(files, values.begin(), get);
  return {stream, std::span<const T>(values)};
}

}  // namespace

bool can_inflate() { return library() != nullptr; }

void inflate(const Stream& stream, std::span<const GzipFile> files, FileTally* tallies) {
  const size_t count = files.size();
  size_t longest = 0, total = 0;
  for (const GzipFile& file : files) {
    longest = std::max<size_t>(longest, file.text.length);
    total += file.text.length;
  }
  const Array<GzipFile> all(stream, files);
  const auto from = gather<const void*>(stream, files, [](const GzipFile& file) { return file.bytes; });
  const auto from_lengths = gather<size_t>(stream, files, [](const GzipFile& file) { return file.length; });
  const auto to = gather<void*>(stream, files, [](const GzipFile& file) { return file.text.letters; });
  const auto to_lengths = gather<size_t>(stream, files, [](const GzipFile& file) { return file.text.length; });
  const Array<size_t> lengths(stream, count);
  const Array<nvcompStatus_t> statuses(stream, count);
  const Array<uint32_t> crcs(stream, count);

  nvcompBatchedGzipDecompressOpts_t options = nvcompBatchedGzipDecompressDefaultOpts;
  options.backend = NVCOMP_DECOMPRESS_BACKEND_CUDA;  // the hardware engine takes only small files
  size_t scratch_bytes = 0;
  const cudaStream_t raw = stream;
  KINDB_NVCOMP(nvcompBatchedGzipDecompressGetTempSize, count, longest, options, &scratch_bytes, total, raw);
  const Array<std::byte> scratch(stream, scratch_bytes);
  KINDB_NVCOMP(nvcompBatchedGzipDecompressAsync, from.data(), from_lengths.data(), to_lengths.data(), lengths.data(),
               count, static_cast<void*>(scratch.data()), scratch_bytes, to.data(), options, statuses.data(), raw);
  nvcompBatchedCRC32Opts_t crc_options{.spec = nvcompCRC32};
  KINDB_NVCOMP(nvcompBatchedCRC32GetHeuristicConf, nvcompCRC32IgnoredInputChunkBytes, count, &crc_options.kernel_conf,
               longest, raw);
  KINDB_NVCOMP(nvcompBatchedCRC32Async, to.data(), to_lengths.data(), count, crcs.data(), crc_options,
               nvcompCRC32OnlySegment, static_cast<nvcompStatus_t*>(nullptr), raw);
  check_members<<<count, 512, 0, stream>>>(all.data(), statuses.data(), lengths.data(), crcs.data(), tallies);
  check_launch("checking gzip trailers");
}

#else

bool can_inflate() { return false; }
void inflate(const Stream&, std::span<const GzipFile>, FileTally*) {
  throw DeviceError("this kindb was built without nvCOMP");
}

#endif

}  // namespace kindb::cuda
