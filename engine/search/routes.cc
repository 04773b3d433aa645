#include "engine/search/routes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/search/families.h"
#include "engine/search/index.h"

namespace kindb {
namespace {

using OrdinalList = std::vector<uint32_t>;

// Queries of one family, and where that family lies in each block.
struct Group {
  OrdinalList queries;
  std::map<size_t, Range> positions;
};

class Router {
 public:
  Router(Runtime& runtime, const SearchRequest& request, const Workload& workload, Range queries, TileBuilder& builder,
         const std::stop_token& stop)
      : runtime_(runtime),
        request_(request),
        refs_(*request.refs),
        workload_(workload),
        queries_(queries),
        builder_(builder),
        stop_(stop) {}

  RouteWork by_scan() {
    scan(ordinals_in(queries_), ordinals_in({0, refs_.size()}));
    return work_;
  }

  // Families go first: they raise the top-k bars that shorten the walks.
  RouteWork by_index() {
    std::vector<size_t> walked;
    OrdinalList unindexed;
    for (size_t block = 0; block < refs_.blocks().size(); ++block) {
      if (workload_.walks(block)) {
        walked.push_back(block);
      } else {
        std::ranges::copy_if(refs_.ordinals(block), std::back_inserter(unindexed), present);
      }
    }
    const std::map<uint32_t, Group> groups = find_groups(walked);
    for (const auto& [label, group] : groups) scan(group.queries, members_of(group));
    std::ranges::sort(unindexed);
    if (!unindexed.empty()) scan(ordinals_in(queries_), unindexed);
    for (const size_t block : walked) walk(block, groups);
    return work_;
  }

 private:
  static bool present(uint32_t ordinal) { return ordinal != RowSet::kAbsent; }

  // Labels the queries together with a few rows of each stored family.
  std::map<uint32_t, Group> find_groups(const std::vector<size_t>& blocks) {
    constexpr uint32_t kSamples = 8;
    struct Sample {
      size_t block;
      Range family;
      uint32_t slot;
    };
    std::vector<Sample> samples;
    for (const size_t block : blocks) {
      const BlockIndex& index = *refs_.blocks()[block]->index;
      for (const Range family : index.families()) {
        // Looking for a small family would cost a few queries more than walking it.
        if (uint64_t{family.size()} * queries_.size() < 128) continue;
        for (uint32_t i = 0; i < kSamples; ++i) {
          samples.push_back({block, family, index.slot(family.begin + i * family.size() / kSamples)});
        }
      }
    }
    if (samples.empty()) return {};
    std::vector<const Score*> rows(samples.size() + queries_.size());
    constexpr size_t kRowsPerTask = 1024;
    runtime_.parallel_for(divide_up(rows.size(), kRowsPerTask), [&](size_t task, int) {
      throw_if_stopped(stop_);
      for (size_t i = task * kRowsPerTask; i < std::min(rows.size(), (task + 1) * kRowsPerTask); ++i) {
        rows[i] = i < samples.size() ? refs_.blocks()[samples[i].block]->row(samples[i].slot)
                                     : request_.queries->row(queries_.begin + i - samples.size());
      }
    });
    const OrdinalList labels = label_families(runtime_, rows, request_.buckets(), stop_);
    std::map<uint32_t, Group> groups;
    for (uint32_t i = 0; i < queries_.size(); ++i) {
      // Samples come first, so a label among them is a family that the references have.
      const uint32_t label = labels[samples.size() + i];
      if (label < samples.size()) groups[label].queries.push_back(queries_.begin + i);
    }
    for (size_t i = 0; i < samples.size(); ++i) {
      if (const auto group = groups.find(labels[i]); group != groups.end()) {
        Range& largest = group->second.positions[samples[i].block];
        if (samples[i].family.size() > largest.size()) largest = samples[i].family;
      }
    }
    return groups;
  }

  [[nodiscard]] OrdinalList members_of(const Group& group) const {
    OrdinalList members;
    for (const auto& [block, family] : group.positions) {
      const auto ordinals = refs_.ordinals(block);
      for (const uint16_t slot : refs_.blocks()[block]->index->slots().subspan(family.begin, family.size())) {
        if (present(ordinals[slot])) members.push_back(ordinals[slot]);
      }
    }
    if (!std::ranges::is_sorted(members)) std::ranges::sort(members);
    return members;
  }

  void walk(size_t block, const std::map<uint32_t, Group>& groups) {
    std::vector<Range> skipped(queries_.size());
    for (const auto& [label, group] : groups) {
      if (const auto family = group.positions.find(block); family != group.positions.end()) {
        for (const uint32_t query : group.queries) skipped[query - queries_.begin] = family->second;
      }
    }
    const auto ordinals = refs_.ordinals(block);
    uint32_t end_ref = refs_.size();
    if (!request_.excluded.empty()) {
      end_ref = std::accumulate(ordinals.begin(), ordinals.end(), 0U,
                                [](uint32_t end, uint32_t ordinal) { return std::max(end, ordinal + 1); });
    }
    OrdinalList queries;
    for (uint32_t query = queries_.begin; query < queries_.end; ++query) {
      const Range family = skipped[query - queries_.begin];
      if (request_.first_ref(query) >= end_ref || family.size() == ordinals.size()) continue;
      skipped[queries.size()] = family;
      queries.push_back(query);
    }
    if (queries.empty()) return;
    work_.walked = true;
    builder_.walk(block, queries, std::span(skipped).first(queries.size()));
  }

  void scan(const OrdinalList& queries, const OrdinalList& refs) {
    if (!workload_.symmetric()) return scan_one_way(queries, refs);
    OrdinalList both, only_queries, only_refs;
    std::ranges::set_intersection(queries, refs, std::back_inserter(both));
    std::ranges::set_difference(queries, both, std::back_inserter(only_queries));
    std::ranges::set_difference(refs, both, std::back_inserter(only_refs));
    if (both.size() > 1) {
      builder_.scan_both_ways(both);
      work_.pairs_scanned += both.size() * (both.size() - 1) / 2;
    }
    scan_one_way(both, only_refs);
    scan_one_way(only_queries, refs);
  }

  void scan_one_way(const OrdinalList& queries, const OrdinalList& refs) {
    if (queries.empty() || refs.empty()) return;
    builder_.scan(queries, refs);
    for (const uint32_t query : queries) {
      const Range excluded = request_.excluded_for(query);
      work_.pairs_scanned +=
          refs.size() - (std::ranges::lower_bound(refs, excluded.end) - std::ranges::lower_bound(refs, excluded.begin));
    }
  }

  Runtime& runtime_;
  const SearchRequest& request_;
  const RowSet& refs_;
  const Workload& workload_;
  Range queries_;
  TileBuilder& builder_;
  const std::stop_token& stop_;
  RouteWork work_;
};

}  // namespace

RouteWork run_route(Runtime& runtime, const SearchRequest& request, const Workload& workload, bool by_index,
                    Range queries, TileBuilder& builder, const std::stop_token& stop) {
  Router router(runtime, request, workload, queries, builder, stop);
  return by_index ? router.by_index() : router.by_scan();
}

}  // namespace kindb
