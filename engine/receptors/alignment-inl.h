// Aligning two strings that share a variant, written once for Highway targets and for kernels. There is no include
// guard: the includer supplies KINDB_ALIGNING, in the namespace that should hold the result.
//
// `Diagonals` compares the strings, as if padded with zeros. On diagonal t, a[i] faces b[i - t], and next<t>(i) is the
// first place from i where they differ, or at least kEnd.

// For strings of any length, a letter at a time.
struct LongDiagonals {
  static constexpr uint32_t kEnd = kLongestCdr3 + kMostEdits;

  const char *a, *b;
  uint32_t a_size, b_size;

  template <int Diagonal>
  [[nodiscard]] KINDB_ALIGNING uint32_t next(uint32_t from) const {
    const auto facing = [](uint32_t at) { return static_cast<uint32_t>(static_cast<int>(at) - Diagonal); };
    while (from < a_size && facing(from) < b_size && a[from] == b[facing(from)]) ++from;
    return from >= a_size && facing(from) >= b_size ? kEnd : from;
  }
};

// An alignment is its cost above three bytes: the places in `a` that it deletes or substitutes, the latest lowest.
constexpr uint32_t kNoEdits = 0xFFFFFF, kNoAlignment = UINT32_MAX, kEdit = 1 << 24;

// The least alignment of the rest of `a` with `b`, which is `Shorter`. Matching letters need never be edited, so there
// are at most three choices at each mismatch, and all are tried without a branch.
template <bool Indels, int Shorter, int Edits, int Diagonal = 0, class Diagonals>
KINDB_ALIGNING uint32_t align(const Diagonals& diagonals, uint32_t from = 0, uint32_t so_far = kNoEdits) {
  if constexpr (Diagonal - Shorter > Edits || Shorter - Diagonal > Edits) {
    return kNoAlignment;
  } else {
    const uint32_t at = diagonals.template next<Diagonal>(from);
    uint32_t best = Diagonal == Shorter ? so_far | -static_cast<uint32_t>(at < Diagonals::kEnd) : kNoAlignment;
    if constexpr (Edits > 0) {
      const uint32_t removing = ((so_far & ~kNoEdits) + kEdit) | (so_far << 8 & kNoEdits) | at;
      best = std::min(best, align<Indels, Shorter, Edits - 1, Diagonal>(diagonals, at + 1, removing));
      if constexpr (Indels) {
        best = std::min(best, align<Indels, Shorter, Edits - 1, Diagonal + 1>(diagonals, at + 1, removing));
        best = std::min(best, align<Indels, Shorter, Edits - 1, Diagonal - 1>(diagonals, at, so_far + kEdit));
      }
    }
    return best;
  }
}

// The letters that an alignment removes from the longer string, made up to `count` with the first of the others.
KINDB_ALIGNING Deletions deletions_of(uint32_t alignment, uint32_t length, int count) {
  Deletions places{};
  int missing = count;
  for (int i = 0; i < kMostEdits; ++i) {
    const uint32_t place = alignment >> 8 * i & 0xFF;
    places[i] = place < length ? place : UINT32_MAX;
    missing -= place < length ? 1 : 0;
  }
  const auto sort = [&] {
    for (const int i : {0, 1, 0}) {
      const uint32_t lower = std::min(places[i], places[i + 1]);
      places[i + 1] = std::max(places[i], places[i + 1]);
      places[i] = lower;
    }
  };
  sort();
  for (uint32_t place = 0; missing > 0; ++place) {
    if (places[0] == place || places[1] == place) continue;
    places[2] = place;
    --missing;
    sort();
  }
  return places;
}
