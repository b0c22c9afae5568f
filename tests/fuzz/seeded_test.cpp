// A quick pass of the fuzz targets, on seeded changes to the files that write_seeds.py makes.
#include <random>
#include <set>

#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

using Fuzz = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Fuzz, ::testing::Values("ocel", "onnx", "tflite", "json", "npy", "y4m"),
                         [](const auto& test) { return test.param; });

TEST_P(Fuzz, ChangedFilesAreTakenOrRefusedWithAnError) {
  std::error_code missing;
  const std::set<std::filesystem::path> seeds(
      std::filesystem::directory_iterator(OCELLUS_BUILD_DIR "/seeds/" + GetParam(), missing), {});
  if (seeds.empty()) GTEST_SKIP() << "tests/fuzz/write_seeds.py has not been run";
  std::mt19937 random(1);
  std::map<bool, int> outcomes;
  for (const std::filesystem::path& seed : seeds) {
    const std::string whole = read_file(seed);
    for (size_t round = 0; round <= 5000 / seeds.size(); ++round) {
      std::string changed = whole;
      for (size_t change = 0; change < round % 4; ++change) {
        char& byte = changed[random() % changed.size()];
        byte = static_cast<char>(random() % 2 == 0 ? random() : byte + random() % 5 - 2);
      }
      if (round % 16 == 15) changed.resize(random() % changed.size());
      ASSERT_NO_THROW(++outcomes[fuzz_targets().at(GetParam())(bytes_of(changed))])
          << seed << ", round " << round;
    }
  }
  EXPECT_GT(outcomes[true], 100);
  EXPECT_GT(outcomes[false], 100);
}

}  // namespace
}  // namespace ocellus::testing
