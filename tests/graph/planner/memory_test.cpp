#include "graph/planner/memory.h"

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

bool collide(const std::vector<Lifetime>& lifetimes, const Pool& pool, size_t a, size_t b) {
  const Placement& p = pool.placements[a];
  const Placement& q = pool.placements[b];
  return lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last &&
         p.buffer == q.buffer && p.offset < q.offset + lifetimes[b].bytes &&
         q.offset < p.offset + lifetimes[a].bytes;
}

TEST(AssignMemory, ReusesTheSpaceOfDeadTensors) {
  const std::vector<Lifetime> chain = {{640, 0, 1}, {320, 1, 2}, {640, 2, 3}, {64, 3, 4}};
  EXPECT_EQ(peak_live_bytes(chain), 960);
  EXPECT_EQ(assign_memory(chain, INT64_MAX).buffers, (Shape{960}));
}

TEST(AssignMemory, NeverOverlapsLiveTensorsNorPassesTheLimit) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<Lifetime> lifetimes(40);
    for (int step = 0; step < 40; ++step) {
      lifetimes[step] = {64 * static_cast<int64_t>(1 + random() % 50), step,
                         step + static_cast<int>(random() % 6)};
    }
    const int64_t limit = round % 2 == 0 ? 4096 : INT64_MAX;
    const Pool pool = assign_memory(lifetimes, limit);
    EXPECT_EQ(pool.buffers.size() > 1, limit == 4096);
    for (size_t a = 0; a < lifetimes.size(); ++a) {
      const int64_t size = pool.buffers[pool.placements[a].buffer];
      EXPECT_LE(pool.placements[a].offset + lifetimes[a].bytes, size);
      EXPECT_LE(size, limit);
      for (size_t b = 0; b < a; ++b) EXPECT_FALSE(collide(lifetimes, pool, a, b));
    }
  }
}

TEST(AssignMemory, KeepsLongAndShortLivesApart) {
  std::mt19937 random(2);
  for (int round = 0; round < 20; ++round) {
    std::vector<Lifetime> lifetimes(150);
    for (Lifetime& lifetime : lifetimes) {
      const int first = static_cast<int>(random() % 600);
      const unsigned longest = random() % 2 == 0 ? 400 : 8;
      lifetime = {64 * static_cast<int64_t>(1 + random() % 8), first,
                  first + static_cast<int>(random() % longest)};
    }
    const Pool pool = assign_memory(lifetimes, round % 2 == 0 ? 4096 : INT64_MAX);
    for (size_t a = 0; a < lifetimes.size(); ++a) {
      for (size_t b = 0; b < a; ++b) ASSERT_FALSE(collide(lifetimes, pool, a, b));
    }
  }
}

TEST(AssignMemory, WastesNothingOnAWideGraph) {
  // A thousand branches, all made and then all used up, and the same again.
  std::vector<Lifetime> lifetimes;
  for (const int start : {0, 2000}) {
    for (int step = start; step < start + 1000; ++step)
      lifetimes.push_back({64, step, step + 1000});
  }
  EXPECT_EQ(assign_memory(lifetimes, INT64_MAX).bytes(), 64 * 1000);
}

TEST(AssignMemory, RefusesATensorPastTheLimit) {
  EXPECT_TRUE(fails_with([] { assign_memory({{128, 0, 1}}, 64); }, {"128 bytes", "at most 64"}));
}

}  // namespace
}  // namespace ocellus::testing
