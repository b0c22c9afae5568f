#include "backends/output_memory.h"

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST(OutputMemory, UsesABlockAgainOnlyOnceItIsDropped) {
  OutputMemory memory;
  auto first = memory.take(1'000'000);
  const std::byte* place = first.get();
  const auto second = memory.take(1'000'000);
  EXPECT_NE(second.get(), place);
  first = nullptr;
  EXPECT_EQ(memory.take(1'040'000).get(), place);
}

TEST(OutputMemory, OutputsOfSeveralSizesKeepTheirBlocks) {
  int allocations = 0;
  OutputMemory memory([&](int64_t) {
    ++allocations;
    return std::make_shared<std::byte>();
  });
  for (int run = 0; run < 3; ++run)
    const std::array outputs = {memory.take(200'000), memory.take(3'000'000), memory.take(800'000)};
  EXPECT_EQ(allocations, 3);
}

TEST(OutputMemory, StaysWithinItsLimits) {
  OutputMemory memory;
  EXPECT_EQ(memory.take(OutputMemory::kLeastBytes - 1), nullptr);
  EXPECT_EQ(memory.take(OutputMemory::kMostBytes + 1), nullptr);
  std::vector<std::shared_ptr<std::byte>> held(OutputMemory::kMostBlocks);
  for (auto& block : held) EXPECT_NE(block = memory.take(OutputMemory::kLeastBytes), nullptr);
  EXPECT_EQ(memory.take(OutputMemory::kLeastBytes), nullptr);
}

}  // namespace
}  // namespace ocellus::testing
