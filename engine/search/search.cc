#include "engine/search/search.h"

#include <algorithm>

#include "engine/cuda/gpu.h"
#include "engine/search/routes.h"

namespace kindb {

SearchStats& SearchStats::operator+=(const SearchStats& other) {
  gpu = std::max(gpu, other.gpu);
  scanned = scanned || other.scanned;
  walked = walked || other.walked;
  pairs_compared += other.pairs_compared;
  return *this;
}

Search::Search(Runtime& runtime, SearchRequest request, std::optional<Range> queries)
    : runtime_(runtime),
      request_(std::move(request)),
      next_query_(queries ? queries->begin : 0),
      end_query_(queries ? queries->end : request_.queries->size()) {
  require_same(request_.queries->params(), "the query", request_.refs->params(), "the reference");
  if (!request_.rank_by || request_.top_k >= request_.refs->size()) request_.top_k = 0;
  if (request_.output != Output::kHits) request_.criteria = {};
  if (request_.queries->size() != 0 && request_.refs->size() != 0) {
    const auto first_tile = [this] {
      plan();
      return compute_next();
    };
    // Waking a thread would take longer than comparing a few pairs.
    const bool tiny = uint64_t{request_.queries->size()} * request_.refs->size() <= 256;
    ahead_ = tiny ? std::async(std::launch::deferred, first_tile) : runtime_.submit(first_tile);
  }
}

Search::~Search() {
  stop_.request_stop();
  if (ahead_.valid()) ahead_.wait();
}

Tile* Search::next(const Poll& poll) {
  if (!ahead_.valid()) return nullptr;
  current_ = {};
  Computed computed = await(ahead_, poll);
  current_ = std::move(computed.tile);
  stats_ = computed.stats;
  if (current_.queries.end < end_query_) ahead_ = runtime_.submit([this] { return compute_next(); });
  return &current_;
}

void Search::resume(Range queries) {
  next_query_ = queries.begin, end_query_ = queries.end;
  if (backend_) ahead_ = runtime_.submit([this] { return compute_next(); });
}

void Search::plan() {
  const Workload& workload = workload_.emplace(request_);
  Workload::Estimate chosen = workload.on_cpu(runtime_.settings().threads);
  if (Gpu* gpu = runtime_.choose_gpu(chosen.seconds, workload.on_gpu(/*resident=*/true, /*can_walk=*/true).seconds)) {
    auto backend = gpu->make_backend(runtime_, request_);
    const Workload::Estimate there = workload.on_gpu(gpu->holds(*request_.refs), backend->limits().can_walk);
    if (there.seconds < chosen.seconds || runtime_.settings().device == DeviceChoice::kGpu) {
      backend_ = std::move(backend);
      chosen = there;
      running_.gpu = runtime_.settings().gpu_number;
    }
  }
  if (!backend_) backend_ = make_cpu_backend(runtime_, request_);
  by_index_ = chosen.by_index;
  // Top-k output is bounded, and gains from seeing all queries at once. Other output is sized by trial.
  constexpr size_t kFirstTile = 512, kFirstTrial = 4096;
  wanted_queries_ = request_.start_small ? kFirstTile : request_.top_k != 0 ? SIZE_MAX : kFirstTrial;
}

uint32_t Search::batch_size() const {
  const Backend::Limits limits = backend_->limits();
  size_t queries = std::min({wanted_queries_, limits.queries, size_t{end_query_ - next_query_}});
  if (request_.top_k != 0) queries = std::min(queries, limits.hits / request_.top_k);
  if (request_.output == Output::kHits) return queries;
  size_t fitting = 0;
  for (size_t bytes = 0; fitting < queries; ++fitting) {
    bytes += (request_.refs->size() - request_.first_ref(next_query_ + fitting)) * request_.cell_bytes();
    if (bytes > limits.cell_bytes) break;
  }
  return fitting;
}

Search::Computed Search::compute_next() {
  const double room = static_cast<double>(backend_->limits().hits) / 3;
  for (;;) {
    const uint32_t queries = batch_size();
    const auto filling_room = [&](size_t hits) {
      return static_cast<size_t>(std::clamp(queries * room / static_cast<double>(hits + 1), 1.0, 4.0 * queries));
    };
    try {
      Computed computed = compute({next_query_, next_query_ + queries});
      next_query_ += queries;
      wanted_queries_ = request_.top_k != 0 ? size_t{4} * queries : filling_room(computed.tile.hits.size());
      return computed;
    } catch (const TooManyHits& overflow) {
      wanted_queries_ = filling_room(overflow.found);
    }
  }
}

Search::Computed Search::compute(Range queries) {
  const std::unique_ptr<Batch> batch = backend_->begin(queries, stop_.get_token());
  const RouteWork work = run_route(runtime_, request_, *workload_, by_index_, queries, *batch, stop_.get_token());
  Tile tile = batch->finish();
  running_ += {.scanned = work.pairs_scanned != 0,
               .walked = work.walked,
               .pairs_compared = work.pairs_scanned + batch->candidates_compared()};
  return {std::move(tile), running_};
}

double estimated_seconds(const Runtime& runtime, const SearchRequest& request) {
  if (request.queries->size() == 0 || request.refs->size() == 0) return 0;
  return Workload(request).on_cpu(runtime.settings().threads).seconds;
}

SearchStats for_each_tile(Runtime& runtime, SearchRequest request, const std::function<void(const Tile&)>& visit,
                          const Poll& poll) {
  Search search(runtime, std::move(request));
  while (const Tile* tile = search.next(poll)) {
    if (poll) poll();
    visit(*tile);
  }
  return search.stats();
}

}  // namespace kindb
