#include "engine/filter/marker.h"

#include "engine/filter/gpu.h"

namespace kindb {

Marker::Marker(Runtime& runtime, const Filter& filter, Job job) : runtime_(runtime), filter_(filter) {
  const FilterCosts costs = filter_costs(job.letters, job.reading_seconds, filter.layers(), runtime.settings());
  if (filter.layers().empty() || !runtime.may_use_gpu(costs.cpu_seconds, costs.gpu_seconds)) return;
  loading_ = std::async(std::launch::async, [this, costs] {
    return load_if_it_pays(runtime_, costs, filter_.options().params, filter_.layers(), stop_.get_token());
  });
}

Marker::~Marker() { stop_.request_stop(); }

void Marker::check_gpu(const Poll& poll) {
  if (!loading_.valid()) return;
  const bool waits = runtime_.settings().device == DeviceChoice::kGpu;
  if (!waits && loading_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  loaded_ = await(loading_, poll);
  ready_ = loaded_.get();
}

void Marker::mark(std::string_view letters, std::vector<uint8_t>& marks, const std::stop_token& stop) const {
  marks.assign(letters.size(), 0);
  const size_t step = GpuFilter::kMostLetters - filter_.options().params.k + 1;
  runtime_.parallel_for(divide_up(letters.size(), step), [&](size_t piece, int) {
    throw_if_stopped(stop);
    const std::string_view some = letters.substr(piece * step, GpuFilter::kMostLetters);
    const GpuFilter* gpu = ready_;
    if (gpu != nullptr && runtime_.try_on_gpu([&] { gpu->mark(some, &marks[piece * step]); })) return;
    if (gpu != nullptr) ready_ = nullptr;
    filter_.mark_into(some, &marks[piece * step]);
  });
}

}  // namespace kindb
