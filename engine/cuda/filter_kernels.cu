// A thread block turns a tile of letters into codes in shared memory, with coalesced loads. Each thread then rolls the
// hashes along its own stretch of the tile, so a k-mer costs one m-mer's hash and one s-mer's. The kernels are compiled
// for a few shapes, each of which takes all parameters up to its bounds.
#include <cuda_pipeline_primitives.h>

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

// A shape says what a kernel knows of the parameters when it is compiled. This one knows nothing.
struct AnyShape {
  static constexpr int kMmers = kMaxK, kSmers = kMostSmers;  // at most
  static constexpr bool kUnrolls = false;

  __device__ static FilterParams params(const FilterView& layer) { return layer.params; }
  __device__ static int smers(const FilterView& layer) { return layer.params.smers(); }
  __device__ static int group_size(const FilterView& layer, int first) {
    return min(layer.params.mmers(), kThreadLetters - first);
  }
};

// Any k, with the default s and hashes, and a window no longer than the default m gives. The loops over a group unroll,
// so the windows stay in registers.
template <Alphabet Letters, int Mmers, int Smers>
struct UsualShape : AnyShape {
  static constexpr int kMmers = Mmers, kSmers = Smers;
  static constexpr bool kUnrolls = true;

  static bool takes(const FilterParams& params) {
    return params.alphabet == Letters && params.mmers() <= Mmers && params.smers() == Smers && params.rounds() == 1;
  }
  __device__ static FilterParams params(const FilterView& layer) {
    return {layer.params.k, layer.params.s, layer.params.m, FilterParams().hashes, Letters};
  }
  __device__ static int smers(const FilterView&) { return Smers; }
};
using DnaShape = UsualShape<Alphabet::kDna, FilterParams().mmers(), FilterParams().smers()>;
using ShortDnaShape = UsualShape<Alphabet::kDna, 7, FilterParams().smers()>;  // k up to 25
using ProteinShape = UsualShape<Alphabet::kProtein, 6, 3>;

struct DefaultShape : DnaShape {
  __device__ static FilterParams params(const FilterView&) { return {}; }
  __device__ static int group_size(const FilterView&, int) { return kMmers; }
};

template <class Launch>
void with_shape(const FilterParams& params, Launch launch) {
  if (params == FilterParams()) return launch(DefaultShape());
  if (ShortDnaShape::takes(params)) return launch(ShortDnaShape());
  if (DnaShape::takes(params)) return launch(DnaShape());
  if (ProteinShape::takes(params)) return launch(ProteinShape());
  launch(AnyShape());
}

// Calls visit(i) for each i below `count`, which is positive. A pragma would not unroll a loop whose count varies.
template <class Shape, int First = 0, class Visit>
__device__ __forceinline__ void for_group(int count, Visit visit) {
  if constexpr (!Shape::kUnrolls) {
#pragma unroll 1
    for (int i = 0; i < count; ++i) visit(i);
  } else if constexpr (First < Shape::kMmers) {
    visit(First);
    if (First + 1 < count) for_group<Shape, First + 1>(count, visit);
  }
}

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

// Places before the first letter wrap around, and so are breaks like those after the last. It is compiled once for all
// shapes.
__device__ __noinline__ void load_tile(const char* letters, size_t size, Alphabet alphabet, uint4* tile) {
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
}

__device__ uint8_t* stretch_of_thread(uint4* tile) {
  return reinterpret_cast<uint8_t*>(tile) + kLead + threadIdx.x * kThreadLetters;
}

// A Roller's arrays. Unless the shape unrolls they are in local memory, where they would take its other members too.
template <class Shape>
struct Group {
  int64_t tails[Shape::kMmers + 1];  // those beyond the group stay at the largest value
  uint32_t blocks[Shape::kMmers];
  uint32_t hashes[Shape::kMmers];
};

// Hashes a stretch, a group of `mmers` letters at a time. A window's minimum is that of two parts: the keys so far in
// the present group, and the tail of the group before.
template <class Shape>
class Roller {
 public:
  // Hashes the group before the stretch.
  __device__ Roller(const FilterView& layer, const uint8_t* stretch, Group<Shape>& group)
      : layer_(layer), group_(group) {
    const FilterParams params = Shape::params(layer);
    for (int at = -params.k; at < -params.mmers(); ++at) push(stretch[at]);
    for (int64_t& tail : group.tails) tail = INT64_MAX;
    hash_group(stretch - params.mmers(), params.mmers());
  }

  __device__ __forceinline__ void hash_group(const uint8_t* codes, int count) {
    const FilterParams params = Shape::params(layer_);
    int64_t head = 0;
    for_group<Shape>(count, [&](int i) {
      push(codes[i]);
      const auto key = static_cast<int64_t>(scalar::scramble(canonical(params.m), kMmerSeed));
      head = i == 0 || key < head ? key : head;
      group_.tails[i] = key;
      const int64_t smallest = i + 1 < Shape::kMmers && group_.tails[i + 1] < head ? group_.tails[i + 1] : head;
      group_.blocks[i] = run_ >= params.k ? __umulhi(static_cast<uint32_t>(smallest), layer_.main_blocks) : kNoBlock;
      group_.hashes[i] = smer_hash(canonical(params.s));
    });
#pragma unroll
    for (int i = (Shape::kUnrolls ? Shape::kMmers : count) - 2; i > 0; --i)
      group_.tails[i] = group_.tails[i + 1] < group_.tails[i] ? group_.tails[i + 1] : group_.tails[i];
  }

  // Of the k-mer that ends at letter `i` of the group; kNoBlock if none does.
  [[nodiscard]] __device__ uint32_t main_block(int i) const { return group_.blocks[i]; }
  [[nodiscard]] __device__ uint32_t last_smer(int i) const { return group_.hashes[i]; }

 private:
  // A break's code spoils only the letters before it, which no later k-mer has. A protein's other strand stays 0.
  __device__ void push(uint32_t code) {
    const Alphabet alphabet = Shape::params(layer_).alphabet;
    forward_ = forward_ << bits_per_letter(alphabet) | code;
    if (alphabet == Alphabet::kDna) reverse_ = reverse_ >> 2 | uint64_t{code ^ 2} << 62;
    run_ = code < kBreak ? run_ + 1 : 0;
  }
  [[nodiscard]] __device__ uint64_t canonical(int length) const {
    const int bits = bits_per_letter(Shape::params(layer_).alphabet) * length;
    return max(forward_ & ((uint64_t{1} << bits) - 1), reverse_ >> (64 - bits));
  }

  const FilterView& layer_;
  Group<Shape>& group_;
  uint64_t forward_ = 0, reverse_ = 0;
  int run_ = 0;
};

// Something about each of the last s-mers, the latest first.
template <class Shape, class Value>
struct Recent {
  __device__ void push(Value value) {
#pragma unroll
    for (int i = Shape::kSmers - 1; i > 0; --i) values[i] = values[i - 1];
    values[0] = value;
  }

  Value values[Shape::kSmers] = {};
};

template <class Shape>
__device__ uint32_t overflow_block(const Recent<Shape, uint32_t>& hashes, const FilterView& layer) {
  uint32_t first = 0;
#pragma unroll
  for (int i = 0; i < Shape::kSmers; ++i) first |= i + 1 == Shape::smers(layer) ? hashes.values[i] : 0;
  return layer.main_blocks + block_at(overflow_place(first, hashes.values[0]), layer.overflow_blocks);
}

__device__ FilterBlock load_block(const FilterBlock* block) {
  const auto* halves = reinterpret_cast<const ulonglong2*>(block);
  const ulonglong2 low = __ldg(halves), high = __ldg(halves + 1);
  return {{low.x, low.y, high.x, high.y}};
}

__device__ __noinline__ void store_marks(const uint4* tile, size_t size, uint8_t* marks, bool keep_hits) {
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

// Returns 1 or 0.
template <class Shape>
__device__ uint32_t has_smers(const FilterBlock& block, Recent<Shape, uint32_t> hashes, const FilterView& layer) {
  uint32_t present = 1;
#pragma unroll 1
  for (int round = 1;; ++round) {
#pragma unroll
    for (int i = 0; i < Shape::kSmers; ++i) {
      if (i == Shape::smers(layer)) break;
      for (int word = 0; word < 4; ++word) present &= block.words[word] >> (hashes.values[i] >> bit_shift(word) & 63);
    }
    if (round == Shape::params(layer).rounds()) return present;
    for (uint32_t& hash : hashes.values) hash = rehash(hash);
  }
}

// A group's blocks are fetched together, and a run of k-mers keeps its block in registers. Marks replace the codes.
template <class Shape>
__global__ void __launch_bounds__(kTileThreads, 5)
    mark_tile(__grid_constant__ const FilterView layer, const char* letters, size_t size, uint8_t* marks,
              bool keep_hits) {
  __shared__ uint4 tile[(kLead + kTileLetters) / 16];
  const FilterParams params = Shape::params(layer);
  load_tile(letters, size, params.alphabet, tile);
  uint8_t* stretch = stretch_of_thread(tile);
  Group<Shape> group;
  Roller<Shape> roller(layer, stretch, group);
  Recent<Shape, uint32_t> hashes;
  for_group<Shape>(params.mmers(), [&](int i) { hashes.push(roller.last_smer(i)); });
  __syncthreads();

  // A copy that nobody reads brings a block as far as the L1 cache, which a prefetch instruction does not. A shape that
  // does not unroll needs that cache for its group.
  __shared__ uint32_t unread[kTileThreads];
  FilterBlock block{};
  uint32_t loaded = kNoBlock;
#pragma unroll 1
  for (int first = 0; first < kThreadLetters; first += params.mmers()) {
    const int count = Shape::group_size(layer, first);
    roller.hash_group(stretch + first, count);
    for_group<Shape>(count, [&](int i) {
      const uint32_t number = roller.main_block(i);
      if (Shape::kUnrolls && number != kNoBlock && number != (i == 0 ? loaded : roller.main_block(i - 1)))
        __pipeline_memcpy_async(&unread[threadIdx.x], layer.blocks + number, sizeof(uint32_t));
    });
    for_group<Shape>(count, [&](int i) {
      const uint32_t number = roller.main_block(i);
      hashes.push(roller.last_smer(i));
      if (number != kNoBlock && number != loaded) block = load_block(layer.blocks + number);
      loaded = number;
      if (layer.overflow_blocks != 0 && block.overflows()) {
        block = load_block(layer.blocks + overflow_block(hashes, layer));
        loaded = kNoBlock;
      }
      const uint32_t present = has_smers(block, hashes, layer);
      stretch[first + i] = number != kNoBlock ? kIsKmer + present * kIsHit : 0;
    });
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  store_marks(tile, size, marks, keep_hits);
}

// One word of the block that a run of k-mers shares.
template <class Shape>
class WordOfRun {
 public:
  __device__ void add_smer(uint32_t hash, const FilterView& layer) {
    uint64_t bits = 0;
#pragma unroll 1
    for (int round = 1;; ++round, hash = rehash(hash)) {
      bits |= uint64_t{1} << (hash >> bit_shift(threadIdx.x % 4) & 63);
      if (round == Shape::params(layer).rounds()) break;
    }
    recent_.push(bits);
  }

  // The one that the last s-mer ends.
  __device__ void add_kmer(uint32_t block, const FilterView& layer) {
    if (block != block_) {
      if (block_ != kNoBlock) {
        auto* word = const_cast<uint64_t*>(&layer.blocks[block_].words[threadIdx.x % 4]);
        atomicOr(reinterpret_cast<unsigned long long*>(word), bits_);
      }
      block_ = block;
      bits_ = 0;
    }
#pragma unroll
    for (int i = 0; i < Shape::kSmers; ++i) bits_ |= recent_.values[i] & -uint64_t{i < Shape::smers(layer)};
  }

 private:
  uint32_t block_ = kNoBlock;
  uint64_t bits_ = 0;
  Recent<Shape, uint64_t> recent_;
};

// Four threads share their stretches' runs, each taking one word, so that a block costs one memory access.
template <class Shape>
__global__ void __launch_bounds__(kTileThreads, 4)
    insert_tile(__grid_constant__ const FilterView layer, const uint32_t* overflowing, const char* letters,
                size_t size) {
  __shared__ uint4 tile[(kLead + kTileLetters) / 16];
  const FilterParams params = Shape::params(layer);
  load_tile(letters, size, params.alphabet, tile);
  const uint8_t* stretch = stretch_of_thread(tile);
  Group<Shape> group;
  Roller<Shape> roller(layer, stretch, group);
  Recent<Shape, uint32_t> hashes;
  WordOfRun<Shape> runs[4];
  const auto add_last_smer = [&](int i) {
    hashes.push(roller.last_smer(i));
#pragma unroll
    for (int lane = 0; lane < 4; ++lane)
      runs[lane].add_smer(__shfl_sync(kAllLanes, roller.last_smer(i), lane, 4), layer);
  };
  for_group<Shape>(params.mmers(), add_last_smer);

#pragma unroll 1
  for (int first = 0; first < kThreadLetters; first += params.mmers()) {
    const int count = Shape::group_size(layer, first);
    roller.hash_group(stretch + first, count);
    for_group<Shape>(count, [&](int i) {
      add_last_smer(i);
      uint32_t block = roller.main_block(i);
      if (layer.overflow_blocks != 0 && block != kNoBlock && (__ldg(&overflowing[block / 32]) >> block % 32 & 1) != 0)
        block = overflow_block(hashes, layer);
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) runs[lane].add_kmer(__shfl_sync(kAllLanes, block, lane, 4), layer);
    });
  }
  for (auto& run : runs) run.add_kmer(kNoBlock, layer);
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
  with_shape(layer.params, [&]<class Shape>(Shape) {
    insert_tile<Shape><<<divide_up(size, kTileLetters), kTileThreads, 0, stream>>>(layer, overflowing, letters, size);
  });
  check_launch("inserting k-mers");
}

}  // namespace kindb::cuda

void kindb::mark_on_device(const FilterView& layer, const char* letters, size_t size, uint8_t* marks,
                           cudaStream_t stream, bool keep_hits) {
  using namespace cuda;
  if (size == 0) return;
  with_shape(layer.params, [&]<class Shape>(Shape) {
    constexpr int kSharedPercent = 85;  // five tiles of an H100's; a sixth would leave too little cache
    check(cudaFuncSetAttribute(mark_tile<Shape>, cudaFuncAttributePreferredSharedMemoryCarveout, kSharedPercent),
          "reserving shared memory");
    mark_tile<Shape>
        <<<divide_up(size, kTileLetters), kTileThreads, 0, stream>>>(layer, letters, size, marks, keep_hits);
  });
  check_launch("looking up k-mers");
}
