// The estimates by which a search chooses its route and its device. Only speed depends on them.
#pragma once

#include "engine/runtime/costs.h"
#include "engine/search/request.h"

namespace kindb {

// Whether a CPU tile of this many queries beats the direct loop.
[[nodiscard]] bool rank_mask_pays(size_t queries, size_t refs);

// Below this many rows, a block is compared as fast as its index is read.
constexpr uint32_t kFewestIndexedRows = 512;

// The work in a request, estimated from a sample of its pairs.
class Workload {
 public:
  explicit Workload(const SearchRequest& request);

  struct Estimate {
    double seconds;
    bool by_index;
  };
  [[nodiscard]] Estimate on_cpu(int threads) const;
  // `resident` is whether the references are on the device already.
  [[nodiscard]] Estimate on_gpu(bool resident, bool can_walk) const;

  // Whether the index route walks this block, rather than scanning its rows.
  [[nodiscard]] bool walks(size_t block) const;
  // Whether each row is ranked against the rest of its own set, so that one comparison can serve two queries.
  [[nodiscard]] bool symmetric() const { return symmetric_; }

 private:
  [[nodiscard]] Estimate estimate(const costs::SearchSteps& rates, int threads, double index_setup_seconds,
                                  bool can_walk) const;
  void sample();

  const SearchRequest& request_;
  bool symmetric_ = false;
  double pairs_ = 0;
  double walked_fraction_ = 0;  // of the references
  double walked_blocks_ = 0;
  // Per pair:
  double family_fraction_ = 0;
  double postings_ = 0;
  double candidates_ = 0;
};

}  // namespace kindb
