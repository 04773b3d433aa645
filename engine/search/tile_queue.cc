#include "engine/search/tile_queue.h"

#include <algorithm>
#include <utility>

#include "engine/runtime/pieces.h"
#include "engine/search/routes.h"

namespace kindb {

TileQueue::TileQueue(Runtime& runtime, const SearchRequest& request, const Workload& workload,
                     std::vector<Device> devices, std::stop_source stop)
    : runtime_(runtime),
      request_(request),
      workload_(workload),
      stop_(std::move(stop)),
      limits_(devices.front().backend->limits()) {
  for (Device& device : devices) {
    const Backend::Limits own = device.backend->limits();
    limits_.hits = std::min(limits_.hits, own.hits);
    limits_.cell_bytes = std::min(limits_.cell_bytes, own.cell_bytes);
    limits_.queries = std::min(limits_.queries, own.queries);
    workers_.push_back({std::move(device)});
  }
  if (workers_.size() > 1) {
    // Threads that cannot start must fail here, before any device is waited for.
    drivers_.emplace(Settings{.threads = static_cast<int>(workers_.size()), .memory = 0}).post([] {});
  }
  // Top-k output is bounded, and gains from seeing all queries at once. Other output is sized by trial.
  constexpr size_t kFirstTile = 512, kFirstTrial = 4096;
  wanted_queries_ = request.start_small ? kFirstTile : request.top_k != 0 ? SIZE_MAX : kFirstTrial;
}

TileQueue::~TileQueue() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  first_failed_ = 0;  // so that nothing more is claimed
  changed_.wait(lock, [&] { return std::ranges::none_of(workers_, &Worker::busy); });
}

void TileQueue::start(Range queries, bool first_here) {
  std::unique_lock lock(mutex_);
  unread_ = queries;
  if (workers_.size() == 1) {
    unclaimed_[queries.begin] = queries.end;
  } else {
    for (const Range piece : cut_into_pieces(request_.pairs_by_query(queries), workers_.size(),
                                             workload_.smallest_piece(workers_.size(), kStep)))
      unclaimed_[queries.begin + piece.begin] = queries.begin + piece.end;
  }
  if (!first_here) return dispatch();
  const Range first = claim(workers_.front());
  workers_.front().busy = true;
  dispatch();
  lock.unlock();
  compute(workers_.front(), first);
}

Tile* TileQueue::next(const Poll& poll) {
  Worker* const last_by = std::exchange(current_, {}).by;
  std::unique_lock lock(mutex_);
  if (last_by != nullptr) --last_by->tiles_held;
  if (unread_.size() == 0) return nullptr;
  dispatch();
  await(changed_, lock, poll, [&] { return computed_.contains(unread_.begin); });
  current_ = std::move(computed_.extract(unread_.begin).mapped());
  if (current_.error) {
    unread_.begin = unread_.end;
    std::rethrow_exception(current_.error);
  }
  unread_.begin = current_.tile.queries.end;
  waiting_hits_ -= current_.tile.hits.size();
  stats_ += current_.stats;
  dispatch();
  return &current_.tile;
}

// A lone device stays one tile ahead of the reader. Several go on while their hits fit, so that a slow one holds up
// no other; but a device has only two buffers for cells.
bool TileQueue::may_claim(const Worker& worker) const {
  if (worker.busy || unclaimed_.empty() || unclaimed_.begin()->first >= first_failed_) return false;
  if (request_.output != Output::kHits && worker.tiles_held >= 2) return false;
  return unclaimed_.begin()->first == unread_.begin ||
         (workers_.size() > 1 && waiting_hits_ < workers_.size() * limits_.hits);
}

uint32_t TileQueue::tile_size(Range from) const {
  size_t queries = std::min({wanted_queries_, limits_.queries, size_t{from.size()}});
  if (request_.top_k != 0) queries = std::min(queries, limits_.hits / request_.top_k);
  if (request_.output == Output::kHits) return queries;
  size_t fitting = 0;
  for (size_t bytes = 0; fitting < queries; ++fitting) {
    bytes += (request_.refs->size() - request_.first_ref(from.begin + fitting)) * request_.cell_bytes();
    if (bytes > limits_.cell_bytes) break;
  }
  return fitting;
}

// A tile that the end of a piece cut short is no reason to want fewer. The cores read the whole index for each tile, so
// they take fewer tiles of it.
size_t TileQueue::grown_from(Range queries) const {
  const size_t growth = workers_.front().device.by_index && !limits_.on_gpu && !request_.start_small ? 16 : 4;
  return std::max(growth * queries.size(), wanted_queries_);
}

size_t TileQueue::filling_room(Range queries, size_t hits) const {
  const double room = static_cast<double>(limits_.hits) / 3;
  const double filling = queries.size() * room / static_cast<double>(hits + 1);
  return std::clamp<size_t>(static_cast<size_t>(filling), 1, grown_from(queries));
}

Range TileQueue::claim(Worker& worker) {
  const auto [begin, end] = *unclaimed_.begin();
  const Range queries{begin, begin + tile_size({begin, end})};
  if (queries.end != end) unclaimed_[queries.end] = end;
  unclaimed_.erase(begin);
  ++worker.tiles_held;
  return queries;
}

void TileQueue::hand_back(Range queries) {
  const auto following = unclaimed_.extract(queries.end);
  unclaimed_[queries.begin] = following ? following.mapped() : queries.end;
}

void TileQueue::dispatch() {
  for (Worker& worker : workers_) {
    if (!may_claim(worker)) continue;
    (drivers_ ? *drivers_ : runtime_).post([this, &worker, queries = claim(worker)] { compute(worker, queries); });
    worker.busy = true;
  }
}

void TileQueue::compute(Worker& worker, Range queries) {
  Computed computed{.by = &worker};
  std::optional<TooManyHits> overflow;
  try {
    throw_if_stopped(stop_.get_token());
    const std::unique_ptr<TileBuilder> builder = worker.device.backend->begin(queries, stop_.get_token());
    const RoutePlan plan{
        runtime_, request_, workload_, clades_, worker.device.backend->limits(), worker.device.by_index};
    computed.stats = run_route(plan, queries, *builder, stop_.get_token());
    computed.tile = builder->finish();
    computed.stats.pairs_compared += builder->candidates_compared();
  } catch (const TooManyHits& too_many) {
    overflow = too_many;
  } catch (...) {
    computed.error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  worker.busy = false;
  if (overflow) {
    --worker.tiles_held;
    wanted_queries_ = filling_room(queries, overflow->found);
    hand_back(queries);
  } else {
    const size_t hits = computed.tile.hits.size();
    if (computed.error) first_failed_ = std::min(first_failed_, queries.begin);
    wanted_queries_ = request_.top_k != 0 ? grown_from(queries) : filling_room(queries, hits);
    waiting_hits_ += hits;
    computed_[queries.begin] = std::move(computed);
  }
  dispatch();
  changed_.notify_all();
}

}  // namespace kindb
