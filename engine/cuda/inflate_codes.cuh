// Reading DEFLATE's bits and Huffman codes (RFC 1951) on the device.
#pragma once

#include "engine/cuda/device.cuh"

namespace kindb::cuda::inflating {

// Reads up to 12 bytes beyond its place.
class BitReader {
 public:
  __device__ BitReader(const uint32_t* words, uint32_t at)
      : words_(words), at_(at), low_(word(0)), high_(word(1)), ahead_(word(2)) {}

  [[nodiscard]] __device__ uint32_t at() const { return at_; }
  [[nodiscard]] __device__ uint32_t peek() const { return __funnelshift_r(low_, high_, at_); }

  // At most 32.
  __device__ void drop(uint32_t bits) {
    const uint32_t before = at_;
    at_ += bits;
    if (((before ^ at_) & 32) == 0) return;
    low_ = high_;
    high_ = ahead_;
    ahead_ = word(2);
  }

  // At most 31.
  __device__ uint32_t take(uint32_t bits) {
    const uint32_t value = peek() & ((1U << bits) - 1);
    drop(bits);
    return value;
  }

 private:
  [[nodiscard]] __device__ uint32_t word(uint32_t further) const { return __ldg(words_ + at_ / 32 + further); }

  const uint32_t* words_;
  uint32_t at_, low_, high_, ahead_;
};

constexpr int kLongestCode = 15;
constexpr int kLiteralSymbols = 288;
constexpr int kDistanceSymbols = 32;
constexpr int kEndSymbol = 256;

// The code in which a dynamic block's header gives the lengths of its other two.
class Precode {
 public:
  // False unless the code is complete.
  __device__ bool read(BitReader& in) {
    // The order in which the symbols' lengths are given, five bits each.
    constexpr uint64_t kFirstTwelve = 0x022caa324e804a30, kLastSeven = 0x3c2e1346c;
    const int given = in.take(4) + 4;
    uint64_t lengths = 0;
    for (int i = 0; i < given; ++i) {
      const int symbol = (i < 12 ? kFirstTwelve >> 5 * i : kLastSeven >> 5 * (i - 12)) & 31;
      const int length = in.take(3);
      lengths |= static_cast<uint64_t>(length) << 3 * symbol;
      if (length != 0) counts_ += uint64_t{1} << 8 * length;
    }
    uint64_t places = counts_ * 0x0101010101010100;  // a byte for each length: how many codes are shorter
    int kraft_sum = 0;
    for (int symbol = 0; symbol < 19; ++symbol) {
      const int length = lengths >> 3 * symbol & 7;
      if (length == 0) continue;
      sorted_[places >> 8 * length & 255] = symbol;
      places += uint64_t{1} << 8 * length;
      kraft_sum += 128 >> length;
    }
    return kraft_sum == 128;
  }

  __device__ int decode(BitReader& in) const {
    uint32_t bits = in.peek();
    for (int length = 1, rank = 0, shorter = 0;; ++length, bits >>= 1) {
      const int count = counts_ >> 8 * length & 255;
      rank = 2 * rank + (bits & 1);
      if (rank < count) {
        in.drop(length);
        return sorted_[shorter + rank];
      }
      rank -= count;
      shorter += count;
    }
  }

 private:
  uint64_t counts_ = 0;  // a byte for each length
  uint8_t sorted_[19];
};

// Reads a dynamic block's header, after its type, and returns whether its codes are sound. That takes under 600 bytes.
// `lengths`, unless null, starts cleared and gets the literals' lengths, then from kLiteralSymbols the distances'.
__device__ inline bool read_code_lengths(BitReader& in, uint8_t* lengths) {
  constexpr int kComplete = 1 << kLongestCode;
  const int literals = in.take(5) + 257;
  const int all = literals + in.take(5) + 1;
  Precode precode;
  if (literals > 286 || all - literals > 30 || !precode.read(in)) return false;
  int literal_sum = 0, distance_sum = 0, distances_used = 0, length = -1;
  for (int i = 0; i < all;) {
    const int symbol = precode.decode(in);
    const int repeats = symbol < 16    ? 1
                        : symbol == 16 ? 3 + in.take(2)
                        : symbol == 17 ? 3 + in.take(3)
                                       : 11 + in.take(7);
    if (symbol != 16) length = symbol < 16 ? symbol : 0;
    const int end = i + repeats;
    if (length < 0 || end > all || (length == 0 && i <= kEndSymbol && end > kEndSymbol)) return false;
    for (; length != 0 && i < end; ++i) {
      literal_sum += i < literals ? kComplete >> length : 0;
      distance_sum += i < literals ? 0 : kComplete >> length;
      distances_used += i < literals ? 0 : 1;
      if (lengths != nullptr) lengths[i < literals ? i : kLiteralSymbols + i - literals] = length;
    }
    i = end;
    if (literal_sum > kComplete || distance_sum > kComplete) return false;
  }
  return literal_sum == kComplete && distance_sum == (distances_used < 2 ? distances_used * kComplete / 2 : kComplete);
}

// What a code stands for is base << 8 | extra bits << 4 | the code's length. An alphabet gives all but the length.
struct LiteralAlphabet {
  static constexpr int kSymbols = kLiteralSymbols;
  static constexpr int kTableBits = 10;
  static constexpr uint32_t kMatch = 0x80;  // whose length is 3 more than the base and the extra bits
  static constexpr uint32_t kStop = 0xF0;   // with base 0 at the block's end, and 1 for a symbol that has no meaning

  __device__ static uint32_t meaning(int symbol) {
    if (symbol < kEndSymbol) return symbol << 8;
    if (symbol == kEndSymbol) return kStop;
    const int rank = symbol - kEndSymbol - 1;
    if (rank >= 28) return rank == 28 ? 255 << 8 | kMatch : 1 << 8 | kStop;
    const int extra = rank < 8 ? 0 : rank / 4 - 1;
    return (rank < 8 ? rank : (4 + rank % 4) << extra) << 8 | kMatch | extra << 4;
  }
};

// The base is the two bits above the extra ones.
struct DistanceAlphabet {
  static constexpr int kSymbols = kDistanceSymbols;
  static constexpr int kTableBits = 8;

  // The two symbols that have no meaning come out as further than any match may reach.
  __device__ static uint32_t meaning(int symbol) {
    return symbol < 4 ? symbol << 8 : (2 + symbol % 2) << 8 | (symbol / 2 - 1) << 4;
  }
};

// A canonical code, in shared memory. Short codes are looked up, and long ones are found by comparison.
template <class Alphabet>
class HuffmanCode {
 public:
  // For a whole warp. The lengths must not oversubscribe the code.
  __device__ void build(const uint8_t* lengths) {
    const int lane = threadIdx.x % 32;
    const bool has_length = lane >= 1 && lane <= kLongestCode;
    int count = 0, shorter = 0, first_code = 0;
    for (int symbol = 0; has_length && symbol < Alphabet::kSymbols; ++symbol) count += lengths[symbol] == lane;
    for (int length = 1; length < kLongestCode; ++length) {
      const int theirs = __shfl_sync(kAllLanes, count, length);
      if (length >= lane) continue;
      shorter += theirs;
      first_code = 2 * (first_code + theirs);
    }
    if (has_length) {
      limits_[lane] = (first_code + count) << (kLongestCode - lane);
      offsets_[lane] = shorter - first_code;
    }
    for (int symbol = 0; count != 0 && symbol < Alphabet::kSymbols; ++symbol) {
      if (lengths[symbol] == lane) sorted_[shorter++] = symbol << 4 | lane;
    }
    __syncwarp();
    const int used = __reduce_add_sync(kAllLanes, count);
    for (int i = lane; i < used; i += 32) sorted_[i] = Alphabet::meaning(sorted_[i] >> 4) | (sorted_[i] & 15);
    __syncwarp();
    for (int bits = lane; bits < 1 << Alphabet::kTableBits; bits += 32) {
      const uint32_t entry = search(bits, 1);
      table_[bits] = (entry & 15) <= Alphabet::kTableBits ? entry : 0;
    }
    __syncwarp();
  }

  [[nodiscard]] __device__ uint32_t decode(uint32_t bits) const {
    const uint32_t entry = table_[bits % (1 << Alphabet::kTableBits)];
    return entry != 0 ? entry : search(bits, Alphabet::kTableBits + 1);
  }

 private:
  // A code that is not assigned reads as the last symbol, which has no meaning.
  [[nodiscard]] __device__ uint32_t search(uint32_t bits, int length) const {
    const uint32_t code = __brev(bits) >> (32 - kLongestCode);
#pragma unroll 1
    for (; length <= kLongestCode; ++length) {
      if (code < limits_[length]) return sorted_[offsets_[length] + static_cast<int>(code >> (kLongestCode - length))];
    }
    return Alphabet::meaning(Alphabet::kSymbols - 1) | 1;
  }

  uint16_t table_[1 << Alphabet::kTableBits];
  uint16_t sorted_[Alphabet::kSymbols];
  uint16_t limits_[kLongestCode + 1];  // the first code beyond each length's, padded to kLongestCode bits
  int16_t offsets_[kLongestCode + 1];  // from a code of each length to its place in sorted_
};

// A token is its length in bytes << 16, plus either kLiteral | the byte, or a match's distance - 1.
constexpr uint32_t kLiteral = 0x8000;
constexpr uint32_t kFaultToken = 1;  // and 0 ends a block

__device__ inline uint32_t literal_token(uint32_t byte) { return 1 << 16 | kLiteral | byte; }

// The two codes of one block, in shared memory.
class BlockCodes {
 public:
  // For a whole warp. Moves `at` from after the block's type to its first token, and returns whether it is sound.
  __device__ bool read(const uint32_t* words, uint32_t& at, bool fixed) {
    const int lane = threadIdx.x % 32;
    __syncwarp();
    for (int i = lane; i < kLiteralSymbols + kDistanceSymbols; i += 32)
      lengths_[i] = !fixed ? 0 : i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < kLiteralSymbols ? 8 : 5;
    __syncwarp();
    BitReader in(words, at);
    if (__any_sync(kAllLanes, !fixed && lane == 0 && !read_code_lengths(in, lengths_))) return false;
    at = __shfl_sync(kAllLanes, in.at(), 0);
    __syncwarp();
    literals_.build(lengths_);
    distances_.build(lengths_ + kLiteralSymbols);
    return true;
  }

  // Takes from 1 to 49 bits.
  __device__ uint32_t next_token(BitReader& in) const {
    uint32_t bits = in.peek();
    uint32_t entry = literals_.decode(bits);
    if ((entry & LiteralAlphabet::kMatch) == 0 || (entry & LiteralAlphabet::kStop) == LiteralAlphabet::kStop) {
      in.drop(entry & 15);
      return (entry & LiteralAlphabet::kMatch) == 0 ? literal_token(entry >> 8) : entry >> 8;
    }
    uint32_t extra = entry >> 4 & 7;
    const uint32_t length = 3 + (entry >> 8) + (bits >> (entry & 15) & ((1U << extra) - 1));
    in.drop((entry & 15) + extra);
    bits = in.peek();
    entry = distances_.decode(bits);
    extra = entry >> 4 & 15;
    const uint32_t back = entry >> 8 << extra | (bits >> (entry & 15) & ((1U << extra) - 1));
    in.drop((entry & 15) + extra);
    return back < kLiteral ? length << 16 | back : kFaultToken;
  }

 private:
  HuffmanCode<LiteralAlphabet> literals_;
  HuffmanCode<DistanceAlphabet> distances_;
  uint8_t lengths_[kLiteralSymbols + kDistanceSymbols];
};

// The sum over this lane and those before it.
__device__ inline uint32_t sum_to_lane(uint32_t value) {
  for (unsigned step = 1; step < 32; step *= 2) {
    const uint32_t lower = __shfl_up_sync(kAllLanes, value, step);
    if (threadIdx.x % 32 >= step) value += lower;
  }
  return value;
}

}  // namespace kindb::cuda::inflating
