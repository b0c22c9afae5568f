// The OpenCL backend's steps without a Session, for tests that change something between them.
#pragma once

#include "backends/opencl/compiler.h"
#include "backends/opencl/execute/constants.h"
#include "tests/support/testing.h"

namespace ocellus::testing {

struct ByHand {
  ByHand(TestGraph graph, const SessionOptions& options);

  Plan plan(const DeviceTraits& traits) const;
  opencl::CompiledPlan compile(const Plan& plan, const opencl::ScheduleOverride& preferred = {});
  /// Builds its source, and runs it `runs` times. Gives the last outputs.
  std::vector<Tensor> run(const opencl::CompiledPlan& compiled, int runs = 1);

  const TestGraph test;
  const GraphDigest digest;
  opencl::Context context;
  opencl::Target target;
  opencl::Constants constants;
};

}  // namespace ocellus::testing
