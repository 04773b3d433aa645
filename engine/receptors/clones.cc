#include "engine/receptors/clones.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "engine/core/portable.h"
#include "engine/core/words.h"

namespace kindb {

struct CloneFinder::Group {
  std::vector<uint32_t> rows;
  std::vector<uint32_t> junction_of_row;
  PackedJunctions distinct;
};

void CloneFinder::add(int64_t id, const Receptor& receptor, const ReceptorDetails& details, std::string_view cell) {
  // Vectors may be half empty, and a Numbering's slots mostly are.
  constexpr size_t kRowBytes = 2 * sizeof(Row) + 64, kNumberedBytes = 384;
  const std::string_view junction = details.junction;
  needed_ += kRowBytes + 2 * junction.size() + (cell.empty() ? 0 : kNumberedBytes / 2 + cell.size());
  if (needed_ > memory_) return;
  const auto is_base = [](char letter) { return letter == 'A' || letter == 'C' || letter == 'G' || letter == 'T'; };
  const Chain chain = chain_of_locus(receptor.locus);
  const bool light = !cell.empty() && chain.side == Chain::kAlpha;
  const uint32_t repertoire = names_(receptor.repertoire);
  const uint32_t v = names_(receptor.v);
  const uint32_t j = names_(receptor.j);
  Kind kind{.donor = one_donor_              ? 0
                     : details.donor.empty() ? repertoire
                                             : names_(details.donor),
            .v = v,
            .j = j,
            .v_call = details.v_call.empty() ? v : names_(details.v_call),
            .j_call = details.j_call.empty() ? j : names_(details.j_call),
            .bases = static_cast<uint16_t>(junction.size()),
            .use = light                                     ? kFollowsCell
                   : junction.empty()                        ? kNoJunction
                   : !std::ranges::all_of(junction, is_base) ? kUnknownBase
                                                             : kGrouped,
            .receptor = chain.receptor};
  // A call tells its gene.
  const uint32_t number = kind_numbers_.of_words(
      uint64_t{kind.v_call} << 32 | kind.j_call,
      uint64_t{kind.donor} << 32 | uint64_t{kind.bases} << 16 | uint64_t{kind.use} << 8 | kind.receptor);
  if (number == kinds_.size()) {
    if (kind.use == kGrouped && (gene_key(receptor.v).empty() || gene_key(receptor.j).empty())) kind.use = kNoGenes;
    kinds_.push_back(kind);
    needed_ += 2 * kNumberedBytes;
  }
  rows_.push_back({id, junctions_.size(), repertoire, names_(cell), number, 0, 0});
  junctions_ += junction;
}

// Kinds whose calls have a V and a J gene in common are one group, as an ambiguous call may mean any of its genes.
std::vector<uint32_t> CloneFinder::group_kinds() const {
  Numbering genes;
  std::unordered_map<uint32_t, std::vector<uint32_t>> genes_by_call;
  const auto genes_of = [&](uint32_t call) -> const std::vector<uint32_t>& {
    const auto [entry, is_new] = genes_by_call.try_emplace(call);
    const std::string all = is_new ? imgt_call(name(call)) : "";
    for (size_t begin = 0, end = 0; is_new && end != std::string::npos; begin = end + 1) {
      end = all.find(',', begin);
      entry->second.push_back(genes(gene_key(all.substr(begin, end - begin))));
    }
    return entry->second;
  };
  DisjointSets groups(kinds_.size());
  Numbering combinations;
  std::vector<uint32_t> first_kinds;
  for (uint32_t number = 0; number < kinds_.size(); ++number) {
    const Kind& kind = kinds_[number];
    if (kind.use != kGrouped) continue;
    for (const uint64_t v : genes_of(kind.v_call)) {
      for (const uint32_t j : genes_of(kind.j_call)) {
        const uint32_t combination = combinations.of_words(v << 32 | j, uint64_t{kind.donor} << 32 | kind.bases);
        if (combination == first_kinds.size()) first_kinds.push_back(number);
        groups.join(number, first_kinds[combination]);
      }
    }
  }
  return std::move(groups).labels();
}

std::vector<CloneFinder::Group> CloneFinder::make_groups() const {
  const std::vector<uint32_t> first_kinds = group_kinds();
  std::vector<Group> groups(kinds_.size());
  for (uint32_t row = 0; row < rows_.size(); ++row) {
    if (kinds_[rows_[row].kind].use == kGrouped) groups[first_kinds[rows_[row].kind]].rows.push_back(row);
  }
  std::erase_if(groups, [](const Group& group) { return group.rows.size() < 2; });
  return groups;
}

void CloneFinder::pack_distinct(Group& group, DisjointSets& linked) const {
  const auto junction_of = [&](uint32_t row) { return junction(rows_[row]); };
  std::ranges::sort(group.rows, {}, junction_of);
  PackedJunctions& distinct = group.distinct;
  distinct.words = divide_up(junction_of(group.rows[0]).size(), 64);
  for (const uint32_t row : group.rows) {
    const std::string_view bases = junction_of(row);
    if (!distinct.rows.empty() && junction_of(distinct.rows.back()) == bases) {
      linked.join(row, distinct.rows.back());
    } else {
      distinct.rows.push_back(row);
      distinct.planes.resize(distinct.planes.size() + 2 * distinct.words);
      uint64_t* planes = &distinct.planes[distinct.planes.size() - 2 * distinct.words];
      // The second and third bits of their letters tell the four bases apart.
      for (size_t at = 0; at < bases.size(); ++at) {
        planes[at / 64 * 2] |= static_cast<uint64_t>(bases[at] >> 1 & 1) << at % 64;
        planes[at / 64 * 2 + 1] |= static_cast<uint64_t>(bases[at] >> 2 & 1) << at % 64;
      }
    }
    group.junction_of_row.push_back(distinct.rows.size() - 1);
  }
  distinct.nearest.assign(distinct.rows.size(), UINT16_MAX);
}

void CloneFinder::find(double threshold, Runtime& runtime, const std::stop_token& stop) {
  constexpr size_t kJunctionsAtOnce = 256;
  if (needed_ > memory_) {
    throw InputError(fmt::format("finding these clones needs about {} MiB, but `memory` is {} MiB; raise it",
                                 (needed_ + needed_ / 4) / (1 << 20) + 1, memory_ >> 20));
  }
  if (!std::ranges::is_sorted(rows_, {}, &Row::id)) std::ranges::sort(rows_, {}, &Row::id);
  std::vector<Group> groups = make_groups();
  DisjointSets linked(rows_.size());
  runtime.parallel_for(groups.size(), [&](size_t number, int) {
    throw_if_stopped(stop);
    pack_distinct(groups[number], linked);
  });

  std::vector<std::pair<Group*, size_t>> parts;
  for (Group& group : groups) {
    const size_t count = group.distinct.rows.size();
    compared_ += count * (count - 1) / 2;
    for (size_t first = 0; first + 1 < count; first += kJunctionsAtOnce) parts.emplace_back(&group, first);
  }
  runtime.parallel_for(parts.size(), [&](size_t number, int) {
    const auto [group, first] = parts[number];
    // Dividing, as the definition does, keeps 9 of 60 bases within 0.15.
    const auto bases = static_cast<double>(junction(rows_[group->rows[0]]).size());
    int most = 0;
    while ((most + 1) / bases <= threshold) ++most;
    for (size_t at = first; at < std::min(first + kJunctionsAtOnce, group->distinct.rows.size()); ++at) {
      throw_if_stopped(stop);
      link_junction(group->distinct, at, most, linked);
    }
  });

  for (const Group& group : groups) {
    for (size_t at = 0; at < group.rows.size(); ++at) {
      const uint16_t nearest = group.distinct.nearest[group.junction_of_row[at]];
      rows_[group.rows[at]].nearest = nearest == UINT16_MAX ? 0 : nearest;
    }
  }
  number_clones(std::move(linked).labels());
  follow_heavy_chains();
}

void CloneFinder::number_clones(const std::vector<uint32_t>& first_rows) {
  for (uint32_t at = 0; at < rows_.size(); ++at) {
    Row& row = rows_[at];
    if (kinds_[row.kind].use != kGrouped) continue;
    if (first_rows[at] == at) sizes_.push_back(0);
    row.clone = first_rows[at] == at ? sizes_.size() - 1 : rows_[first_rows[at]].clone;
    ++sizes_[row.clone];
  }
}

// Light chains vary too little to define a clone. A cell whose heavy chains disagree, as a doublet's do, gives none.
void CloneFinder::follow_heavy_chains() {
  const auto cell_of = [&](const Row& row) {
    return uint64_t{row.repertoire} << 34 | uint64_t{row.cell} << 2 | kinds_[row.kind].receptor;
  };
  std::unordered_map<uint64_t, uint32_t> clones;
  for (const Row& row : rows_) {
    if (row.clone == 0 || name(row.cell).empty()) continue;
    uint32_t& clone = clones.try_emplace(cell_of(row), row.clone).first->second;
    if (clone != row.clone) clone = 0;
  }
  for (Row& row : rows_) {
    if (kinds_[row.kind].use != kFollowsCell) continue;
    if (const auto found = clones.find(cell_of(row)); found != clones.end()) row.clone = found->second;
  }
}

std::vector<std::string> CloneFinder::warnings() const {
  constexpr std::array kCauses{"", "they are light chains of cells without one heavy chain's clone",
                               "they lack a nucleotide junction (`add --replace` fills in rows from an earlier kindb)",
                               "their junctions have letters other than A, C, G and T", "their V or J gene is unknown"};
  std::array<size_t, kCauses.size()> counts{};
  for (const Row& row : rows_) counts[kinds_[row.kind].use] += row.clone == 0 ? 1 : 0;
  std::vector<std::string> all;
  for (size_t use = 0; use < counts.size(); ++use) {
    if (counts[use] != 0)
      all.push_back(fmt::format("{} of {} receptors have no clone, since {}", counts[use], rows_.size(), kCauses[use]));
  }
  std::unordered_set<uint32_t> repertoires, donors;
  for (const Row& row : rows_) {
    repertoires.insert(row.repertoire);
    donors.insert(kinds_[row.kind].donor);
  }
  if (!one_donor_ && donors.size() < repertoires.size()) {
    all.push_back(fmt::format("{} repertoires were taken to be of {}; --column donor=NAME says otherwise",
                              repertoires.size(), counted(donors.size(), "donor")));
  }
  return all;
}

}  // namespace kindb
