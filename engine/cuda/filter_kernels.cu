// A thread block turns a tile of letters into codes in shared memory, with coalesced loads. Each thread then rolls the
// hashes along its own stretch of the tile, so a k-mer costs one m-mer's hash and one s-mer's. The kernels are compiled
// for any parameters, and again for the defaults, whose loops unroll so that the windows stay in registers.
#include "engine/cuda/filter_kernels.cuh"

namespace kindb::cuda {
namespace {

constexpr int kTileThreads = 128;
// Whole groups of the default's m-mers, and an odd number of words, which puts a warp's threads in different banks.
constexpr int kThreadLetters = 20 * FilterParams().mmers();
constexpr int kLead = 32;  // letters before the tile, where its first k-mers begin
constexpr int kTileLetters = kTileThreads * kThreadLetters;
constexpr uint32_t kBreak = 0x80, kNoBlock = UINT32_MAX;
static_assert(kThreadLetters % 8 == 4 && kLead > kMaxK);

union Sixteen {
  uint4 all;
  uint32_t words[4];
};

// Of four letters at once. The bases differ in their low three bits, which can therefore look up the one letter that
// each byte must be.
__device__ uint32_t codes_of(uint32_t letters, Alphabet alphabet) {
  if (alphabet == Alphabet::kDna) {
    const uint32_t low = letters & 0x07070707;
    const uint32_t wanted = __byte_perm(0x43FF41FF, 0x47FF5554, __byte_perm(low | low >> 4, 0, 0x20));
    const uint32_t wrong = (letters & 0xDFDFDFDF) ^ wanted;
    return (letters >> 1 & 0x03030303) | ((((wrong & 0x7F7F7F7F) + 0x7F7F7F7F) | wrong) & kBreak * 0x01010101);
  }
  uint32_t codes = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const char letter = static_cast<char>(letters >> shift);
    codes |= (is_letter_of(alphabet, letter) ? letter_code(alphabet, letter) : kBreak) << shift;
  }
  return codes;
}

__device__ bool is_whole_vector(const void* bytes, size_t at, size_t size) {
  return reinterpret_cast<uintptr_t>(bytes) % sizeof(uint4) == 0 && at < size && size - at >= sizeof(uint4);
}

// Returns this thread's stretch. Places before the first letter wrap around, and so are breaks like those after the
// last.
__device__ uint8_t* load_tile(const char* letters, size_t size, Alphabet alphabet, uint4* tile) {
#pragma unroll 5
  for (int vector = threadIdx.x; vector < (kLead + kTileLetters) / 16; vector += kTileThreads) {
    const size_t at = size_t{blockIdx.x} * kTileLetters + 16 * vector - kLead;
    Sixteen some{};
    if (is_whole_vector(letters, at, size)) {
      some.all = __ldcs(reinterpret_cast<const uint4*>(letters + at));
    } else {
      char* bytes = reinterpret_cast<char*>(&tile[vector]);
#pragma unroll 1
      for (int i = 0; i < 16; ++i) bytes[i] = at + i < size ? letters[at + i] : 0;
      some.all = tile[vector];
    }
    for (uint32_t& word : some.words) word = codes_of(word, alphabet);
    tile[vector] = some.all;
  }
  __syncthreads();
  return reinterpret_cast<uint8_t*>(tile) + kLead + threadIdx.x * kThreadLetters;
}

// Hashes a stretch, a group of `mmers` letters at a time. A window's minimum is that of two parts: the keys so far in
// the present group, and the tail of the group before.
template <bool Defaults>
class Roller {
 public:
  __device__ Roller(const FilterView& layer, const uint8_t* stretch) : layer_(layer) {
    for (int at = -params().k; at < -params().mmers(); ++at) push(stretch[at]);
#pragma unroll
    for (int i = 0; i <= params().mmers(); ++i) tails_[i] = INT64_MAX, hashes_[i + params().smers() - 1] = 0;
    hash_group(stretch - params().mmers(), params().mmers());
  }

  [[nodiscard]] __device__ FilterParams params() const { return Defaults ? FilterParams() : layer_.params; }
  [[nodiscard]] __device__ int group_size(int first) const {
    return Defaults ? params().mmers() : min(params().mmers(), kThreadLetters - first);
  }

  __device__ __forceinline__ void hash_group(const uint8_t* codes, int count) {
    const FilterParams p = params();
#pragma unroll
    for (int i = 0; i < p.smers() - 1; ++i) hashes_[i] = hashes_[i + p.mmers()];
    int64_t head = 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      push(codes[i]);
      const auto key = static_cast<int64_t>(scalar::scramble(canonical(p.m), kMmerSeed));
      head = i == 0 || key < head ? key : head;
      tails_[i] = key;
      const int64_t smallest = i + 1 < p.mmers() && tails_[i + 1] < head ? tails_[i + 1] : head;
      blocks_[i] = run_ >= p.k ? __umulhi(static_cast<uint32_t>(smallest), layer_.main_blocks) : kNoBlock;
      hashes_[i + p.smers() - 1] = smer_hash(canonical(p.s));
    }
#pragma unroll
    for (int i = p.mmers() - 2; i > 0; --i) tails_[i] = tails_[i + 1] < tails_[i] ? tails_[i + 1] : tails_[i];
  }

  // Of the k-mer that ends at letter `i` of the group; kNoBlock if none does.
  [[nodiscard]] __device__ uint32_t main_block(int i) const { return blocks_[i]; }
  [[nodiscard]] __device__ uint32_t overflow_block(int i) const {
    return layer_.main_blocks +
           block_at(overflow_place(smer(i, 0), smer(i, params().smers() - 1)), layer_.overflow_blocks);
  }
  [[nodiscard]] __device__ uint32_t smer(int i, int number) const { return hashes_[i + number]; }

 private:
  // A break's code spoils only the letters before it, which no later k-mer has.
  __device__ void push(uint32_t code) {
    forward_ = forward_ << bits_per_letter(params().alphabet) | code;
    reverse_ = reverse_ >> 2 | uint64_t{code ^ 2} << 62;
    run_ = code < kBreak ? run_ + 1 : 0;
  }
  [[nodiscard]] __device__ uint64_t canonical(int length) const {
    const uint64_t forward = forward_ & ((uint64_t{1} << bits_per_letter(params().alphabet) * length) - 1);
    return params().alphabet == Alphabet::kDna ? max(forward, reverse_ >> (64 - 2 * length)) : forward;
  }

  const FilterView& layer_;
  uint64_t forward_ = 0, reverse_ = 0;
  int run_ = 0;
  int64_t tails_[kMaxK + 1];
  uint32_t blocks_[kMaxK];
  uint32_t hashes_[kMaxK + kMostSmers];
};

__device__ FilterBlock load_block(const FilterBlock* block) {
  const auto* halves = reinterpret_cast<const ulonglong2*>(block);
  const ulonglong2 low = __ldg(halves), high = __ldg(halves + 1);
  return {{low.x, low.y, high.x, high.y}};
}

// A group's blocks are fetched together, and a run of k-mers keeps its block in registers. Marks replace the codes.
template <bool Defaults>
__global__ void __launch_bounds__(kTileThreads, 5)
    mark_tile(__grid_constant__ const FilterView layer, const char* letters, size_t size, uint8_t* marks,
              bool keep_hits) {
  __shared__ uint4 tile[(kLead + kTileLetters) / 16];
  uint8_t* stretch = load_tile(letters, size, Defaults ? Alphabet::kDna : layer.params.alphabet, tile);
  Roller<Defaults> roller(layer, stretch);
  const FilterParams params = roller.params();
  __syncthreads();

  FilterBlock block{};
  uint32_t loaded = kNoBlock;
#pragma unroll 1
  for (int first = 0; first < kThreadLetters; first += params.mmers()) {
    const int count = roller.group_size(first);
    roller.hash_group(stretch + first, count);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const uint32_t number = roller.main_block(i);
      if (number != kNoBlock && number != (i == 0 ? loaded : roller.main_block(i - 1)))
        asm volatile("prefetch.global.L2 [%0];" ::"l"(layer.blocks + number));
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const uint32_t number = roller.main_block(i);
      if (number != kNoBlock && number != loaded) block = load_block(layer.blocks + number);
      loaded = number;
      if (layer.overflow_blocks != 0 && block.overflows()) {
        block = load_block(layer.blocks + roller.overflow_block(i));
        loaded = kNoBlock;
      }
      uint32_t present = 1;
#pragma unroll
      for (int smer = 0; smer < params.smers(); ++smer) {
        uint32_t hash = roller.smer(i, smer);
        for (int round = 0; round < params.rounds(); ++round, hash = rehash(hash)) {
          for (int word = 0; word < 4; ++word) present &= block.words[word] >> (hash >> bit_shift(word) & 63);
        }
      }
      stretch[first + i] = number != kNoBlock ? kIsKmer + present * kIsHit : 0;
    }
  }
  __syncthreads();

  for (int vector = threadIdx.x; vector < kTileLetters / 16; vector += kTileThreads) {
    const size_t at = size_t{blockIdx.x} * kTileLetters + 16 * vector;
    const uint4* made = &tile[kLead / 16 + vector];
    if (is_whole_vector(marks, at, size)) {
      auto* out = reinterpret_cast<uint4*>(marks + at);
      const uint4 old = keep_hits ? *out : uint4{};
      __stcs(out, {made->x | old.x, made->y | old.y, made->z | old.z, made->w | old.w});
      continue;
    }
    for (int i = 0; i < 16 && at + i < size; ++i)
      marks[at + i] = reinterpret_cast<const uint8_t*>(made)[i] | (keep_hits ? marks[at + i] : 0);
  }
}

// One word of the block that a run of k-mers shares.
template <bool Defaults>
class WordOfRun {
 public:
  __device__ void add_smer(uint32_t hash, const FilterParams& params) {
#pragma unroll
    for (int i = params.smers() - 1; i > 0; --i) recent_[i] = recent_[i - 1];
    recent_[0] = 0;
    for (int round = 0; round < params.rounds(); ++round, hash = rehash(hash))
      recent_[0] |= uint64_t{1} << (hash >> bit_shift(threadIdx.x % 4) & 63);
  }

  // The one that the last s-mer ends.
  __device__ void add_kmer(uint32_t block, const FilterView& layer, const FilterParams& params) {
    if (block != block_) {
      if (block_ != kNoBlock) {
        auto* word = const_cast<uint64_t*>(&layer.blocks[block_].words[threadIdx.x % 4]);
        atomicOr(reinterpret_cast<unsigned long long*>(word), bits_);
      }
      block_ = block;
      bits_ = 0;
    }
#pragma unroll
    for (int i = 0; i < params.smers(); ++i) bits_ |= recent_[i];
  }

 private:
  uint32_t block_ = kNoBlock;
  uint64_t bits_ = 0;
  uint64_t recent_[Defaults ? FilterParams().smers() : kMostSmers] = {};
};

// Four threads share their stretches' runs, each taking one word, so that a block costs one memory access.
template <bool Defaults>
__global__ void __launch_bounds__(kTileThreads, 4)
    insert_tile(__grid_constant__ const FilterView layer, const uint32_t* overflowing, const char* letters,
                size_t size) {
  __shared__ uint4 tile[(kLead + kTileLetters) / 16];
  const uint8_t* stretch = load_tile(letters, size, Defaults ? Alphabet::kDna : layer.params.alphabet, tile);
  Roller<Defaults> roller(layer, stretch);
  const FilterParams params = roller.params();
  WordOfRun<Defaults> runs[4];
  const auto add_last_smer = [&](int i) {
    for (int lane = 0; lane < 4; ++lane)
      runs[lane].add_smer(__shfl_sync(kAllLanes, roller.smer(i, params.smers() - 1), lane, 4), params);
  };
#pragma unroll
  for (int i = params.mmers() - params.smers() + 1; i < params.mmers(); ++i) add_last_smer(i);

#pragma unroll 1
  for (int first = 0; first < kThreadLetters; first += params.mmers()) {
    const int count = roller.group_size(first);
    roller.hash_group(stretch + first, count);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      uint32_t block = roller.main_block(i);
      if (layer.overflow_blocks != 0 && block != kNoBlock && (__ldg(&overflowing[block / 32]) >> block % 32 & 1) != 0)
        block = roller.overflow_block(i);
      add_last_smer(i);
      for (int lane = 0; lane < 4; ++lane) runs[lane].add_kmer(__shfl_sync(kAllLanes, block, lane, 4), layer, params);
    }
  }
  for (auto& run : runs) run.add_kmer(kNoBlock, layer, params);
}

__global__ void vote_overflowing(const FilterBlock* blocks, uint32_t* overflowing) {
  const size_t number = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const uint32_t votes = __ballot_sync(kAllLanes, blocks[number].overflows());
  if (number % 32 == 0) overflowing[number / 32] = votes;
}

}  // namespace

// Blocks come in whole pages, so no thread is left over.
Array<uint32_t> find_overflowing(const Stream& stream, const FilterView& layer) {
  if (layer.overflow_blocks == 0) return {};
  Array<uint32_t> overflowing(stream, layer.main_blocks / 32);
  vote_overflowing<<<layer.main_blocks / 256, 256, 0, stream>>>(layer.blocks, overflowing.data());
  check_launch("reading a filter");
  return overflowing;
}

void insert_kmers(cudaStream_t stream, const FilterView& layer, const uint32_t* overflowing, const char* letters,
                  size_t size) {
  if (size == 0) return;
  const auto kernel = layer.params == FilterParams() ? insert_tile<true> : insert_tile<false>;
  kernel<<<divide_up(size, kTileLetters), kTileThreads, 0, stream>>>(layer, overflowing, letters, size);
  check_launch("inserting k-mers");
}

}  // namespace kindb::cuda

void kindb::mark_on_device(const FilterView& layer, const char* letters, size_t size, uint8_t* marks,
                           cudaStream_t stream, bool keep_hits) {
  using namespace cuda;
  if (size == 0) return;
  const auto kernel = layer.params == FilterParams() ? mark_tile<true> : mark_tile<false>;
  kernel<<<divide_up(size, kTileLetters), kTileThreads, 0, stream>>>(layer, letters, size, marks, keep_hits);
  check_launch("looking up k-mers");
}
