// A part is a tile. Each query meets all of its references on one rank, so top-k lists need no merging.
#include "engine/search/mpi_job.h"

#include "engine/ranks/spread.h"
#include "engine/search/mpi_pieces.h"

namespace kindb {
namespace {

Work work_on_request(Runtime& runtime, SearchRequest request) {
  return [search = std::make_shared<PieceSearch>(runtime), request = std::move(request)](Range queries,
                                                                                         const Outlet& outlet) {
    search->run(request, queries, outlet.poll(), [&](const Tile& tile, const SearchStats& stats) {
      outlet.give(
          pack(stats.gpus, stats.scanned, stats.walked, stats.pairs_compared, tile.queries, tile.hits, tile.cells));
    });
  };
}

}  // namespace

Work search_work(Runtime& runtime, Briefing& briefing) {
  SearchRequest request;
  request.queries = next_rows(briefing);
  request.refs = briefing.next<bool>() ? request.queries : next_rows(briefing);
  briefing.take(request.excluded, request.criteria, request.rank_by, request.top_k, request.output, request.start_small,
                request.route);
  return work_on_request(runtime, std::move(request));
}

SpreadSearch::SpreadSearch(Runtime& runtime, SearchRequest request) {
  Team* team = runtime.settings().team;
  if (auto pieces = team != nullptr ? pieces_of_queries(request, runtime.settings()) : std::vector<Range>();
      pieces.size() > 1) {
    Brief brief(*team, JobKind::kSearch);
    put_rows(brief, *request.queries);
    brief.put(request.refs == request.queries);
    if (request.refs != request.queries) put_rows(brief, *request.refs);
    brief.put(request.excluded, request.criteria, request.rank_by, request.top_k, request.output, request.start_small,
              request.route);
    spread_ = Spread::start(runtime.settings(), pieces, std::move(brief), work_on_request(runtime, request));
  }
  if (!spread_) alone_.emplace(runtime, std::move(request));
}

SpreadSearch::~SpreadSearch() = default;

Tile* SpreadSearch::next(const Poll& poll) {
  if (alone_) return alone_->next(poll);
  const std::optional<std::string> part = spread_->next(poll);
  if (!part) return nullptr;
  Unpacker in(*part);
  SearchStats stats;
  in.take(stats.gpus, stats.scanned, stats.walked, stats.pairs_compared, current_.queries, current_.hits, cells_);
  stats_ += stats;
  current_.cells = cells_;
  return &current_;
}

}  // namespace kindb
