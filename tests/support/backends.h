#pragma once

#include <gtest/gtest.h>

#include "engine/runtime/runtime.h"

namespace kindb::test {

// Each Highway target by name.
std::vector<std::string> every_cpu_target();
// Those, and "gpu".
std::vector<std::string> every_backend();
// "cpu" with its best target, and "gpu".
std::vector<std::string> every_device();
// Just "gpu".
std::vector<std::string> only_gpu();

// Runs a test on the backend that its parameter names, or skips visibly if this machine lacks it.
class OnBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] static bool on_gpu() { return GetParam() == "gpu"; }
  [[nodiscard]] static Settings settings();
};

#define RUN_ON(backends, Suite) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(test::backends()), [](const auto& run) { return run.param; })

}  // namespace kindb::test
