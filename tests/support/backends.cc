#include "tests/support/backends.h"

#include <hwy/targets.h>

#include "engine/runtime/gpu.h"
#include "tests/support/files.h"

namespace kindb::test {
namespace {

std::vector<int64_t> compiled_targets() {
  std::vector<int64_t> targets;
  for (int64_t bits = HWY_TARGETS; bits != 0; bits &= bits - 1) targets.push_back(bits & -bits);
  return targets;
}

}  // namespace

std::vector<std::string> every_cpu_target() {
  std::vector<std::string> names;
  for (const int64_t target : compiled_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

std::vector<std::string> every_backend() {
  std::vector<std::string> names = every_cpu_target();
  names.insert(names.begin(), "gpu");
  return names;
}

std::vector<std::string> every_device() { return {"cpu", "gpu"}; }

std::vector<std::string> only_gpu() { return {"gpu"}; }

void OnBackend::SetUp() {
  if (on_gpu()) {
    const std::string missing = error_of([] { static_cast<void>(open_gpu(0, 0)); });
    if (!missing.empty()) GTEST_SKIP() << missing;
  }
  for (const int64_t target : compiled_targets()) {
    if (hwy::TargetName(target) != GetParam()) continue;
    if (target != HWY_STATIC_TARGET && (hwy::SupportedTargets() & target) == 0)
      GTEST_SKIP() << "this CPU lacks " << GetParam();
    hwy::SetSupportedTargetsForTest(target);
  }
}

void OnBackend::TearDown() { hwy::SetSupportedTargetsForTest(0); }

Settings OnBackend::settings() { return {.device = on_gpu() ? DeviceChoice::kGpu : DeviceChoice::kCpu, .threads = 3}; }

}  // namespace kindb::test
