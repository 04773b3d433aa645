// A result is a number of comparisons and some pairs.
#include "engine/receptors/mpi_job.h"

#include <cmath>
#include <numeric>

#include "engine/ranks/distributed_job.h"

namespace kindb {

static auto fields_of(ReceptorSet::Length& length) {
  return std::tie(length.letters, length.first_item, length.items, length.bytes);
}

namespace {

// The costliest first. Each part of a pass makes all of the pass's variants again, so only large passes are divided.
std::vector<VariantPart> divide_passes(const ReceptorSet& set, size_t ranks) {
  constexpr double kPartsInShare = 2;
  std::array<double, kLongestCdr3 + 1> variants{};
  for (size_t longest = 1; longest <= kLongestCdr3; ++longest) {
    if (set.length(longest).items != 0) variants[longest] = static_cast<double>(VariantPass(set, longest).variants());
  }
  const double most =
      std::accumulate(variants.begin(), variants.end(), 0.0) / kPartsInShare / static_cast<double>(ranks);
  std::vector<VariantPart> parts;
  for (uint32_t longest = 1; longest <= kLongestCdr3; ++longest) {
    if (variants[longest] == 0) continue;
    const auto count = std::min<uint32_t>(static_cast<uint32_t>(std::ceil(variants[longest] / most)),
                                          VariantPass(set, longest).buckets());
    for (uint32_t part = 0; part < count; ++part) parts.push_back({longest, part, count});
  }
  std::ranges::stable_sort(parts, std::greater(), [&](VariantPart one) { return variants[one.longest] / one.parts; });
  return parts;
}

void find_in_piece(Runtime& runtime, Gpu* gpu, const ReceptorSet& set, std::span<const VariantPart> parts, Range piece,
                   const ResultSink& sink) {
  constexpr size_t kPairsInMessage = 1 << 16;
  std::vector<std::vector<ItemPair>> found(runtime.settings().threads);
  const auto gather = [&](std::span<const ItemPair> pairs, int worker) {
    found[worker].insert(found[worker].end(), pairs.begin(), pairs.end());
    if (found[worker].size() >= kPairsInMessage) sink.give(pack(uint64_t{0}, std::exchange(found[worker], {})));
  };
  NeighbourJob job{set, runtime, sink.stop, gpu};
  job.run(parts.subspan(piece.begin, piece.size()), gather);
  for (const auto& pairs : found) sink.give(pack(std::exchange(job.compared, 0), pairs));
}

Work open_neighbours(Runtime& runtime, JobReader& reader) {
  std::vector<VariantPart> parts;
  Nearness nearness;
  bool two_sides = false;
  reader.take(parts, nearness, two_sides);
  std::array<ReceptorSet::Length, kLongestCdr3 + 1> lengths;
  for (auto& length : lengths) reader.take(length);
  const auto set = std::make_shared<ReceptorSet>(nearness, two_sides, std::move(lengths));
  return [&runtime, gpu = choose_gpu_for(*set, runtime), set, parts](Range piece, const ResultSink& sink) {
    find_in_piece(runtime, gpu, *set, parts, piece, sink);
  };
}

}  // namespace

extern const JobKind kNeighboursJob{"neighbours", open_neighbours};

std::optional<uint64_t> find_neighbours_on_ranks(const NeighbourJob& job, const PairSink& take) {
  const ReceptorSet& set = job.set;
  Runtime& runtime = job.runtime;
  Team* team = runtime.settings().team;
  if (team == nullptr) return std::nullopt;
  const std::vector<VariantPart> parts = divide_passes(set, team->size());
  std::vector<Range> pieces;
  for (uint32_t part = 0; part < parts.size(); ++part) pieces.push_back({part, part + 1});
  JobWriter writer(*team, kNeighboursJob);
  writer.put(parts, set.nearness(), set.two_sides());
  for (size_t letters = 0; letters <= kLongestCdr3; ++letters) writer.put(set.length(letters));
  const auto running = DistributedJob::start(
      runtime.settings(), pieces, std::move(writer),
      std::bind_front(find_in_piece, std::ref(runtime), job.gpu, std::cref(set), parts), DistributedJob::Order::kAny);
  if (!running) return std::nullopt;
  uint64_t compared = 0;
  while (const auto result = running->next([&] { throw_if_stopped(job.stop); })) {
    Unpacker in(*result);
    compared += in.next<uint64_t>();
    if (const auto pairs = in.next<std::vector<ItemPair>>(); !pairs.empty()) take(pairs, /*worker=*/0);
  }
  return compared;
}

}  // namespace kindb
