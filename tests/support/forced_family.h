// Tests that run once for each family of GPU kernels which small layers would seldom get.
#pragma once

#include "backends/opencl/driver/target.h"
#include "tests/support/testing.h"

namespace ocellus::testing {

/// Why the device cannot run the family. Empty if it can.
std::string lack_for(const std::string& family, const opencl::Capabilities& device);
/// Of the device that the tests run on.
std::string lack_for(const std::string& family);

/// The parameters are the family, and a seed or a part of the cases. The test is skipped on a
/// device that cannot run the family.
class WithForcedFamily : public ::testing::TestWithParam<std::tuple<std::string, unsigned>> {
 protected:
  void SetUp() override;

  static const std::string& family() { return std::get<0>(GetParam()); }
  static unsigned number() { return std::get<1>(GetParam()); }
  /// In fp16 for a family on tensor cores. Every other number is without chains, and in fp16-fast
  /// for a family that can multiply in half.
  static SessionOptions options();
};

#define TEST_WITH_FORCED_FAMILIES(suite, numbers, ...)                                            \
  using suite = WithForcedFamily;                                                                 \
  INSTANTIATE_TEST_SUITE_P(                                                                       \
      , suite, ::testing::Combine(::testing::Values(__VA_ARGS__), ::testing::Range(0U, numbers)), \
      [](const auto& test) {                                                                      \
        return std::get<0>(test.param) + "_" + std::to_string(std::get<1>(test.param));           \
      })

}  // namespace ocellus::testing
