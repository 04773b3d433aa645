#include "engine/results/clusters.h"

#include <algorithm>
#include <chrono>

#include "engine/core/disjoint_sets.h"
#include "engine/core/measures.h"

namespace kindb {
namespace {

using Members = std::vector<uint32_t>;

class Clusterer {
 public:
  Clusterer(const RowSet& rows, std::span<const int64_t> sizes, const ClusterRule& rule, const RunSearch& search)
      : rows_(rows),
        sizes_(sizes),
        rule_(rule),
        search_(search),
        identity_(rows.params()),
        joined_(ordinals_in({0, rows.size()})) {}

  // Rows are compared with representatives, not with each other, so a large species costs its size, not its square.
  // Within a round they do meet, until enough of that work has been in vain to start again without the covered rows.
  void find_representatives() {
    constexpr uint32_t kFirstRound = 256;
    constexpr double kTellingSeconds = 0.025;
    const auto started = std::chrono::steady_clock::now();
    for (uint32_t first = 0, length = kFirstRound; first < rows_.size(); first += length, length = first) {
      Members round = ordinals_in({first, first + std::min(length, rows_.size() - first)});
      // No round is cheaper by the row than those before it.
      const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
      if (first != 0 && spent > kTellingSeconds) seconds_left_ = spent * (rows_.size() - first) / first;
      for_each_link(round, representatives_, {},
                    [&](uint32_t row, uint32_t representative, Counts) { joined_[row] = representative; });
      for (Members rest = round; !rest.empty();) settle_some(rest);
      std::ranges::copy_if(round, std::back_inserter(representatives_), [&](uint32_t row) { return represents(row); });
    }
  }

  Members join_best() && {
    Members members = ordinals_in({0, rows_.size()});
    std::erase_if(members, [&](uint32_t row) { return represents(row); });
    std::vector<Level> best(rows_.size());
    for_each_link(members, representatives_, {}, [&](uint32_t row, uint32_t representative, Counts counts) {
      if (const Level level = level_of(Measure::kWkid, counts); level > best[row]) {
        best[row] = level;
        joined_[row] = representative;
      }
    });
    return std::move(joined_);
  }

  // The greedy clusters are connected already, so only pairs across them are left to compare.
  Members join_connected() && {
    Members order = ordinals_in({0, rows_.size()});
    std::ranges::stable_sort(order, {}, [&](uint32_t row) { return joined_[row]; });
    std::vector<Range> not_later(order.size());
    DisjointSets sets(order.size());
    for (uint32_t at = order.size(), end = at; at-- > 0;) {
      if (joined_[order[at]] != joined_[order[end - 1]]) end = at + 1;
      not_later[at] = {0, end};
      sets.join(order[at], joined_[order[at]]);
    }
    for_each_link(order, order, std::move(not_later), [&](uint32_t a, uint32_t b, Counts) { sets.join(a, b); });
    return std::move(sets).labels();
  }

 private:
  [[nodiscard]] bool represents(uint32_t row) const { return joined_[row] == row; }

  // Removes the rows that it settles. Links arrive in order of their first row, whose own standing is known by then.
  void settle_some(Members& rows) {
    struct Enough {};
    std::erase_if(rows, [&](uint32_t row) { return !represents(row); });
    std::vector<Range> earlier;
    for (uint32_t at = 0; at < rows.size(); ++at) earlier.push_back({0, at + 1});
    size_t in_vain = 0, settled = rows.size();
    const auto link = [&](uint32_t row, uint32_t later, Counts) {
      if (represents(row)) joined_[later] = row;
      in_vain += represents(row) ? 0 : 1;
    };
    const auto after_tile = [&](Range done) {
      settled = done.end;
      if (in_vain > 64 * rows.size()) throw Enough();
    };
    try {
      for_each_link(rows, rows, std::move(earlier), link, after_tile);
    } catch (const Enough&) {  // NOLINT(bugprone-empty-catch)
    }
    rows.erase(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(settled));
  }

  template <class Visit>
  void for_each_link(const Members& queries, const Members& refs, std::vector<Range> excluded, Visit visit,
                     const std::function<void(Range)>& after_tile = nullptr) {
    if (queries.empty() || refs.empty()) return;
    SearchRequest request;
    request.queries = rows_.subset(queries);
    request.refs = rows_.subset(refs);
    request.excluded = std::move(excluded);
    request.start_small = after_tile != nullptr;
    request.job_seconds = seconds_left_;
    request.criteria.min_equal = identity_.min_matches();
    const double threshold = identity_.wkid_at(rule_.min_ani) * kFullLevel;
    request.criteria.lowest[static_cast<int>(Measure::kWkid)] = static_cast<Level>(std::max(threshold - 2, 0.0));
    search_(std::move(request), [&](const Tile& tile) {
      for (const Hit& hit : tile.hits) {
        const auto [smaller, larger] = std::minmax(sizes_[queries[hit.query]], sizes_[refs[hit.ref]]);
        if (static_cast<double>(smaller) < rule_.min_size_ratio * static_cast<double>(larger)) continue;
        // Near the threshold, the ANI that users see decides.
        if (level_of(Measure::kWkid, hit.counts) < threshold + 2 && identity_.ani(hit.counts) < rule_.min_ani) continue;
        visit(queries[hit.query], refs[hit.ref], hit.counts);
      }
      if (after_tile) after_tile(tile.queries);
    });
  }

  const RowSet& rows_;
  std::span<const int64_t> sizes_;
  const ClusterRule& rule_;
  const RunSearch& search_;
  Identity identity_;
  Members joined_;
  Members representatives_;
  double seconds_left_ = 0;
};

}  // namespace

std::vector<uint32_t> cluster(const RowSet& rows, std::span<const int64_t> sizes, const ClusterRule& rule,
                              const RunSearch& search) {
  Clusterer clusterer(rows, sizes, rule, search);
  clusterer.find_representatives();
  return rule.single_linkage ? std::move(clusterer).join_connected() : std::move(clusterer).join_best();
}

}  // namespace kindb
