#include "engine/cdr3/receptor_set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "engine/core/large_array.h"

namespace kindb {
namespace {

// Leaves each of the length's entries once, in the order of their first coming, and returns each entry's item.
std::vector<uint32_t> collapse(ReceptorSet::Length& length, const std::stop_token& stop) {
  constexpr size_t kBatch = 32;
  const size_t stride = length.stride(), count = length.bytes.size() / stride;
  std::vector<uint32_t> items(count);
  // A slot has the upper half of a hash, and an item plus 1.
  const LargeArray<uint64_t> slots(std::bit_ceil(count + count / 2 + 1));
  const size_t mask = slots.size() - 1;
  char* bytes = length.bytes.data();
  std::array<uint64_t, kBatch> hashes{};
  for (size_t first = 0; first < count; first += kBatch) {
    throw_if_stopped(stop);
    const size_t end = std::min(count, first + kBatch);
    for (size_t entry = first; entry < end; ++entry)
      __builtin_prefetch(&slots[(hashes[entry - first] = XXH3_64bits(bytes + entry * stride, stride)) & mask]);
    for (size_t entry = first; entry < end; ++entry) {
      const uint64_t hash = hashes[entry - first];
      const auto holds_other = [&](uint64_t slot) {
        return slot != 0 && ((slot ^ hash) >> 32 != 0 || std::memcmp(bytes + (static_cast<uint32_t>(slot) - 1) * stride,
                                                                     bytes + entry * stride, stride) != 0);
      };
      size_t at = hash & mask;
      while (holds_other(slots[at])) at = (at + 1) & mask;
      if (slots[at] == 0) {
        if (length.items != entry) std::memcpy(bytes + length.items * stride, bytes + entry * stride, stride);
        slots[at] = hash >> 32 << 32 | ++length.items;
      }
      items[entry] = static_cast<uint32_t>(slots[at]) - 1;
    }
  }
  length.bytes.resize(length.items * stride + 2 * kLongestCdr3);  // vectors read past the last
  return items;
}

std::string_view as_text(std::span<const uint32_t> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

}  // namespace

// 0 if unresolved.
uint32_t ReceptorSet::gene_number(std::string_view call) {
  if (call.empty()) return 0;
  const uint32_t number = calls_(call);
  if (number == keys_of_calls_.size()) {
    const std::string key = gene_key(call);
    keys_of_calls_.push_back(key.empty() ? 0 : gene_keys_(key) + 1);
  }
  return keys_of_calls_[number];
}

void ReceptorSet::add(int64_t id, const Receptor& receptor, int side) {
  constexpr size_t kMostRows = 1 << 30, kMostGenes = 1 << 23, kMostLoci = 127;
  const uint32_t name = repertoire_names_[side](receptor.repertoire);
  if (name == repertoire_numbers_[side].size()) {
    repertoire_numbers_[side].push_back(repertoires_.size());
    repertoires_.push_back({std::string(receptor.repertoire), side});
  }
  const uint32_t repertoire = repertoire_numbers_[side][name], v = gene_number(receptor.v), j = gene_number(receptor.j);
  const uint32_t genes = v == 0 && j == 0 ? 0 : gene_pairs_(as_text(std::array{v, j})) + 1;
  Traits traits{};
  traits.side = side;
  traits.locus = receptor.locus.empty() ? 0 : loci_(receptor.locus) + 1;
  if (nearness_.genes != Genes::kIgnore) {
    const bool both = nearness_.genes == Genes::kVj, unresolved = v == 0 || (both && j == 0);
    traits.genes = required_genes_(as_text(std::array{v, both ? j : 0}));
    traits.unresolved = unresolved && !nearness_.unresolved_match;
    unresolved_rows_ += unresolved ? 1 : 0;
  }
  if (++row_count_ > kMostRows || required_genes_.size() > kMostGenes || loci_.size() > kMostLoci)
    throw InputError("a search takes at most 2^30 receptors, 2^23 combinations of genes and 127 loci");
  Length& length = lengths_.at(receptor.cdr3.size());
  std::array<char, sizeof traits + kLongestCdr3> entry;
  std::memcpy(entry.data(), &traits, sizeof traits);
  const size_t size = sizeof traits + receptor.cdr3.copy(&entry[sizeof traits], kLongestCdr3);
  length.bytes.insert(length.bytes.end(), entry.begin(), entry.begin() + size);
  added_[receptor.cdr3.size()].push_back({id, receptor.count, repertoire, genes});
}

void ReceptorSet::finish(Runtime& runtime, const std::stop_token& stop) {
  std::array<std::vector<uint32_t>, kLongestCdr3 + 1> items_of_rows;
  runtime.parallel_for(lengths_.size(), [&](size_t letters, int) {
    lengths_[letters].letters = letters;
    if (!added_[letters].empty()) items_of_rows[letters] = collapse(lengths_[letters], stop);
  });
  std::array<uint32_t, kLongestCdr3 + 2> rows_before{};
  uint32_t items = 0;
  for (Length& length : lengths_) {
    length.first_item = std::exchange(items, items + length.items);
    rows_before[length.letters + 1] = rows_before[length.letters] + added_[length.letters].size();
  }
  first_rows_.resize(items + 1);
  first_rows_.back() = row_count_;
  rows_.resize(row_count_);
  runtime.parallel_for(lengths_.size(), [&](size_t letters, int) {
    throw_if_stopped(stop);
    const std::vector<uint32_t>& items_of = items_of_rows[letters];
    const auto firsts = std::span(first_rows_).subspan(lengths_[letters].first_item, lengths_[letters].items);
    for (const uint32_t item : items_of) ++firsts[item];
    std::inclusive_scan(firsts.begin(), firsts.end(), firsts.begin(), std::plus(), rows_before[letters]);
    for (size_t row = items_of.size(); row-- > 0; added_[letters].pop_back())
      rows_[--firsts[items_of[row]]] = added_[letters].back();
  });
}

const ReceptorSet::Length& ReceptorSet::length_of(uint32_t item) const {
  return *(std::ranges::upper_bound(lengths_, item, {}, &Length::first_item) - 1);
}

std::string_view ReceptorSet::cdr3(uint32_t item) const {
  const Length& length = length_of(item);
  return {length.cdr3(item - length.first_item), length.letters};
}

Traits ReceptorSet::traits(uint32_t item) const {
  const Length& length = length_of(item);
  return length.traits(item - length.first_item);
}

}  // namespace kindb
