#include "graph/base/crew.h"

#include <gtest/gtest.h>

#include <latch>

namespace ocellus::testing {
namespace {

TEST(Crew, DoesEachTaskOnceOnSeveralThreads) {
  Crew crew(3);
  std::latch together(3);
  crew.run(3, [&](size_t) { together.arrive_and_wait(); });
  for (const size_t count : {0, 1, 200}) {
    std::vector<int> calls(count);
    crew.run(count, [&](size_t number) { ++calls[number]; });
    EXPECT_EQ(calls, std::vector(count, 1));
  }
}

TEST(Crew, RethrowsAFailureAndGoesOn) {
  Crew crew(3);
  const auto fail_at_7 = [](size_t number) {
    if (number == 7) throw std::out_of_range("7");
  };
  EXPECT_THROW(crew.run(20, fail_at_7), std::out_of_range);
  EXPECT_NO_THROW(crew.run(7, fail_at_7));
}

}  // namespace
}  // namespace ocellus::testing
