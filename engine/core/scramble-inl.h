// The filter's hash, written once for integers and for Highway vectors. There is no include guard: the includer
// supplies KINDB_LANEWISE, shift_left, shift_right and low_times, in the namespace that should hold the result.

// One-to-one below 2^62. It multiplies only 32-bit halves, which AVX2 and GPUs do in one instruction.
template <class Word>
KINDB_LANEWISE Word scramble(Word x, Word seed) {
  x = low_times(x, 0x9E3779B1) + low_times(shift_right<32>(x), 0x85EBCA6B) + seed;
  x = x ^ shift_right<32>(x);
  return x + shift_left<32>(low_times(x, 0xC2B2AE35));
}
