#include "engine/io/packed_kmers.h"

#include "engine/core/kmer.h"
#include "engine/io/sequence_reader.h"

namespace kindb {

void for_each_kmer_batch(const std::string& path, int k, const std::function<void(std::span<const uint64_t>)>& visit) {
  constexpr size_t kBatchLetters = 64 << 10;
  validate(SketchParams{.k = k});
  SequenceReader reader(open_bytes(path), path);
  std::vector<char> letters(kBatchLetters + SequenceReader::kSlack);
  std::vector<uint64_t> kmers;
  while (reader.next_record()) {
    KmerWindow window(k);
    for (size_t count = kBatchLetters; count == kBatchLetters;) {
      count = reader.read({letters.data(), kBatchLetters});
      for (const char letter : std::span(letters).first(count)) {
        if (window.push(letter)) kmers.push_back(window.canonical());
      }
      if (kmers.size() < kBatchLetters) continue;
      visit(kmers);
      kmers.clear();
    }
  }
  if (!kmers.empty()) visit(kmers);
}

std::vector<uint64_t> read_kmers(const std::string& path, int k) {
  std::vector<uint64_t> all;
  for_each_kmer_batch(path, k,
                      [&](std::span<const uint64_t> kmers) { all.insert(all.end(), kmers.begin(), kmers.end()); });
  return all;
}

}  // namespace kindb
