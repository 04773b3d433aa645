#include "engine/receptors/receptor_set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/core/short_copy.h"

namespace kindb {

// One share of every batch. It fits a core's cache, and has no item in common with another.
struct ReceptorSet::Share {
  size_t number = 0;
  std::span<uint32_t> items_of_rows;  // numbered within the share, as they first came
  size_t items = 0;
  // For each length: how many the share has, and later where its next one goes in the set.
  struct Places {
    uint32_t item = 0, row = 0;
  };
  std::array<Places, kLongestCdr3 + 1> places;
};

struct alignas(128) ReceptorSet::Scratch {
  struct Item {
    const char* cdr3;
    uint32_t letters;
    uint32_t traits;
  };
  std::vector<Item> items;
  std::vector<uint32_t> slots;  // an item plus 1, under as much of its hash as fits
  std::vector<uint32_t> next_rows;
};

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

void ReceptorSet::add(ReceptorBatch batch, int64_t id_offset, int side) {
  constexpr size_t kMostGenes = 1 << 23, kMostLoci = 127;
  if (batch.rows == 0) return;
  Added& added = added_.emplace_back(Added{std::move(batch), id_offset, {}, {}});
  for (std::string& name : std::exchange(added.batch.repertoires, {})) {
    const uint32_t number = repertoire_names_[side](name);
    if (number == repertoire_numbers_[side].size()) {
      repertoire_numbers_[side].push_back(repertoires_.size());
      repertoires_.push_back({std::move(name), side});
    }
    added.repertoires.push_back(repertoire_numbers_[side][number]);
  }
  const std::vector<std::string> names = std::exchange(added.batch.names, {});
  std::vector<uint32_t> genes, loci(names.size());
  for (const std::string& name : names) genes.push_back(gene_number(name));
  added.kinds.reserve(added.batch.kinds.size());
  for (const ReceptorBatch::Kind kind : std::exchange(added.batch.kinds, {})) {
    const uint32_t v = genes[kind.v], j = genes[kind.j];
    if (loci[kind.locus] == 0 && !names[kind.locus].empty()) loci[kind.locus] = loci_(names[kind.locus]) + 1;
    Traits traits{};
    traits.side = side;
    traits.locus = loci[kind.locus];
    const bool both = nearness_.genes == Genes::kVj;
    const bool unresolved = nearness_.genes != Genes::kIgnore && (v == 0 || (both && j == 0));
    if (nearness_.genes != Genes::kIgnore) traits.genes = required_genes_.of_words(v, both ? j : 0);
    traits.unresolved = unresolved && !nearness_.unresolved_match;
    has_genes_ = has_genes_ || !unresolved;
    added.kinds.push_back({std::bit_cast<uint32_t>(traits), v == 0 && j == 0 ? 0 : gene_pairs_.of_words(v, j) + 1});
  }
  row_count_ += added.batch.rows;
  if (required_genes_.size() > kMostGenes || loci_.size() > kMostLoci)
    throw InputError("a search takes at most 2^23 combinations of genes and 127 loci");
}

template <class Visit>
void ReceptorSet::for_each_row(const Share& share, Visit visit) const {
  uint32_t* item = share.items_of_rows.data();
  for (const Added& added : added_) {
    added.batch.for_each_in(share.number, [&](std::string_view cdr3, const ReceptorBatch::Row& row) {
      const Added::Kind kind = added.kinds[row.kind];
      visit(cdr3, kind.traits, Row{row.id + added.id_offset, row.count, added.repertoires[row.repertoire], kind.genes},
            *item++);
    });
  }
}

void ReceptorSet::find_items(Share& share, Scratch& scratch) const {
  scratch.items.clear();
  scratch.slots.assign(std::bit_ceil(share.items_of_rows.size() * 3 / 2 + 1), 0);
  const uint32_t mask = scratch.slots.size() - 1;
  for_each_row(share, [&](std::string_view cdr3, uint32_t traits, const Row&, uint32_t& item) {
    const uint64_t hash = XXH3_64bits(cdr3.data(), cdr3.size()) + traits * uint64_t{0x9E3779B97F4A7C15};
    const uint32_t tag = static_cast<uint32_t>(hash >> 24) & ~mask;
    const auto holds_other = [&](uint32_t slot) {
      if (slot == 0 || (slot & ~mask) != tag) return slot != 0;
      const Scratch::Item& held = scratch.items[(slot & mask) - 1];
      return held.traits != traits || std::string_view(held.cdr3, held.letters) != cdr3;
    };
    size_t at = hash & mask;
    while (holds_other(scratch.slots[at])) at = (at + 1) & mask;
    if (scratch.slots[at] == 0) {
      scratch.items.push_back({cdr3.data(), static_cast<uint32_t>(cdr3.size()), traits});
      scratch.slots[at] = tag | scratch.items.size();
      ++share.places[cdr3.size()].item;
    }
    ++share.places[cdr3.size()].row;
    item = (scratch.slots[at] & mask) - 1;
  });
  share.items = scratch.items.size();
}

void ReceptorSet::place_items(Share& share, Scratch& scratch) {
  // Until an item is placed, this is its number of rows.
  scratch.next_rows.assign(share.items, 0);
  for (const uint32_t item : share.items_of_rows) ++scratch.next_rows[item];
  uint32_t placed = 0;
  for_each_row(share, [&](std::string_view cdr3, uint32_t traits, const Row& row, uint32_t item) {
    if (item == placed) {
      ++placed;
      Length& length = lengths_[cdr3.size()];
      Share::Places& next = share.places[cdr3.size()];
      char* entry = &length.bytes[(next.item - length.first_item) * length.stride()];
      std::memcpy(entry, &traits, sizeof traits);
      short_copy(entry + sizeof traits, cdr3.data(), cdr3.size());
      // There are more streams of writes than a core foresees.
      __builtin_prefetch(entry + 128, 1), __builtin_prefetch(rows_.data() + next.row + 8, 1),
          __builtin_prefetch(first_rows_.data() + next.item + 16, 1);
      first_rows_[next.item++] = next.row;
      next.row += std::exchange(scratch.next_rows[item], next.row);
    }
    rows_[scratch.next_rows[item]++] = row;
  });
}

void ReceptorSet::finish(Runtime& runtime, const std::stop_token& stop) {
  BatchMemory unlimited;
  for (const int side : {0, 1}) add(std::exchange(singles_.at(side), {}).take(unlimited), 0, side);
  const LargeArray<uint32_t> items_of_rows(row_count_);
  std::vector<Share> shares(ReceptorBatch::kShares);
  for (size_t number = 0, first = 0; number < shares.size(); first += shares[number++].items_of_rows.size()) {
    size_t rows = 0;
    for (const Added& added : added_) rows += added.batch.share_rows[number];
    shares[number].number = number;
    shares[number].items_of_rows = items_of_rows.subspan(first, rows);
  }
  std::vector<Scratch> scratch(runtime.settings().threads);
  runtime.parallel_for(shares.size(), [&](size_t number, int worker) {
    throw_if_stopped(stop);
    find_items(shares[number], scratch[worker]);
  });

  Share::Places next;
  for (size_t letters = 0; letters < lengths_.size(); ++letters) {
    const uint32_t first_item = next.item;
    for (Share& share : shares) {
      const Share::Places own = std::exchange(share.places[letters], next);
      next.item += own.item, next.row += own.row;
    }
    lengths_[letters] = {letters, first_item, next.item - first_item, {}};
  }
  rows_ = LargeArray<Row>(row_count_);
  first_rows_ = LargeArray<uint32_t>(next.item + 1);
  first_rows_.back() = row_count_;
  runtime.parallel_for(lengths_.size(), [&](size_t letters, int) {
    Length& length = lengths_[letters];
    if (length.items == 0) return;
    const size_t bytes = length.items * length.stride() + 2 * kLongestCdr3;  // vectors read past the last
    length.bytes.reserve(bytes);
    ask_for_huge_pages(length.bytes.data(), bytes);
    length.bytes.resize(bytes);
  });
  // Threads work on shares that lie far apart, or they would wait for each other to touch the same fresh pages.
  runtime.parallel_for(shares.size(), [&](size_t turn, int worker) {
    constexpr size_t kOddStep = 159;
    throw_if_stopped(stop);
    place_items(shares[turn * kOddStep % shares.size()], scratch[worker]);
  });
  added_.clear();
}

size_t ReceptorSet::memory_for(size_t spare_bytes) const {
  size_t letters = 0;
  for (const Length& length : lengths_) letters += length.items * length.letters;
  return BatchMemory::set_bytes(row_count_, letters) + spare_bytes;
}

size_t ReceptorSet::spare_memory(const Settings& settings) const {
  return settings.memory - std::min(memory_for(0), settings.memory / 4 * 3);
}

uint32_t ReceptorSet::item_of(uint32_t row) const {
  return std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1;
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
