// The two k-mer hashes, written once for integers and for Highway vectors. There is no include guard: the includer
// supplies KINDB_LANEWISE, shift_left, shift_right, invert and times, in the namespace that should hold the result.

// With UpperOnly, only the upper 31 bits of the result are the hash's.
template <HashKind Kind, bool UpperOnly = false, class Word>
KINDB_LANEWISE Word mix(Word x) {
  if constexpr (Kind == HashKind::kSplitmix) {
    x = times<false>(x ^ shift_right<30>(x), kFirstSplitmixFactor);
    x = times<UpperOnly>(x ^ shift_right<27>(x), kSecondSplitmixFactor);
    return UpperOnly ? x : x ^ shift_right<31>(x);
  } else {
    x = invert(x) + shift_left<21>(x);
    x = x ^ shift_right<24>(x);
    x = x + shift_left<3>(x) + shift_left<8>(x);  // 265x
    x = x ^ shift_right<14>(x);
    x = x + shift_left<2>(x) + shift_left<4>(x);  // 21x
    x = x ^ shift_right<28>(x);
    return x + shift_left<31>(x);
  }
}
