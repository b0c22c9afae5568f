#include "backends/opencl/execute/output_memory.h"

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST(OutputMemory, UsesABlockAgainOnlyOnceItIsDropped) {
  opencl::Context context(on_opencl());
  opencl::OutputMemory memory(context);
  auto first = memory.take(1'000'000);
  const std::byte* place = first.get();
  const auto second = memory.take(1'000'000);
  EXPECT_NE(second.get(), place);
  first = nullptr;
  EXPECT_EQ(memory.take(1'040'000).get(), place);
}

TEST(OutputMemory, StaysWithinItsLimits) {
  opencl::Context context(on_opencl());
  opencl::OutputMemory memory(context);
  EXPECT_EQ(memory.take(opencl::OutputMemory::kLeastBytes - 1), nullptr);
  EXPECT_EQ(memory.take(opencl::OutputMemory::kMostBytes + 1), nullptr);
  std::vector<std::shared_ptr<std::byte>> held(opencl::OutputMemory::kMostBlocks);
  for (auto& block : held)
    EXPECT_NE(block = memory.take(opencl::OutputMemory::kLeastBytes), nullptr);
  EXPECT_EQ(memory.take(opencl::OutputMemory::kLeastBytes), nullptr);
}

}  // namespace
}  // namespace ocellus::testing
