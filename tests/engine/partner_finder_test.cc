#include "engine/receptors/partner_finder.h"

#include "tests/support/files.h"
#include "tests/support/receptors.h"

namespace kindb::test {
namespace {

TEST(PartnerFinder, EqualsBruteForceWhetherItHoldsNoneSomeOrAllPairs) {
  using IdPairs = std::vector<std::array<int64_t, 3>>;
  Random random(5);
  for (int trial = 0; trial < 8; ++trial) {
    const Nearness nearness{trial % 4, static_cast<Metric>(trial / 4 % 2), static_cast<Genes>(trial % 3)};
    const std::vector<OwnedReceptor> rows = awkward_receptors(200, 25, random);
    Runtime runtime({.device = DeviceChoice::kCpu, .threads = 2, .memory = trial % 2 == 0 ? 1U << 30 : 5000U});
    const size_t second_set = trial % 3 == 1 ? 80 : rows.size();
    ReceptorSet set(nearness, second_set < rows.size());
    for (size_t id = 0; id < rows.size(); ++id) set.add(id, rows[id].view(), id >= second_set ? 1 : 0);
    set.finish(runtime);
    IdPairs expected;
    for (size_t a = 0; a < second_set; ++a) {
      for (size_t b = second_set < rows.size() ? second_set : a + 1; b < rows.size(); ++b) {
        if (const auto distance = plain_nearness(rows[a], rows[b], nearness))
          expected.push_back({int64_t(a), int64_t(b), *distance});
      }
    }
    PartnerFinder finder(set);
    const auto found_by = [&](PartnerFinder::End end, bool each_id) {
      IdPairs pairs;
      for (int64_t id = 0; id < (each_id ? std::ssize(rows) : 1); ++id) {
        finder.start(end, each_id ? std::optional(id) : std::nullopt);
        while (const auto* pair = finder.next(nullptr))
          pairs.push_back({pair->a.row->id, pair->b.row->id, pair->distance});
      }
      std::ranges::sort(pairs);
      return pairs;
    };
    for (const bool held : {false, true}) {
      if (NeighbourJob job{set, runtime, {}}; held) finder.hold_partners(job);
      EXPECT_TRUE(found_by(PartnerFinder::kA, true) == expected) << trial << held;
      EXPECT_TRUE(found_by(PartnerFinder::kB, true) == expected) << trial << held;
      EXPECT_TRUE(found_by(PartnerFinder::kA, false) == expected) << trial << held;
    }
  }
}

}  // namespace
}  // namespace kindb::test
