#include "backends/opencl/driver/patch_ptx.h"

#include <gtest/gtest.h>

namespace ocellus::testing {
namespace {

TEST(PatchPtx, MakesCodeOfTheMarkedComments) {
  EXPECT_EQ(
      opencl::patch_ptx(".target sm_90, texmode_independent\n.entry a()\n{\n\t//@draft\nexit;\n"
                        "//@head .maxnreg 128\n\t{\n\t//@ wgmma;\n\t}\n// plain\n}\n"),
      ".target sm_90a, texmode_independent\n.entry a()\n.maxnreg 128\n{\n{\nwgmma;\n}\n"
      "// plain\n}\n");
}

TEST(PatchPtx, KeepsTheNullAtTheEnd) {
  using namespace std::string_literals;
  EXPECT_EQ(opencl::patch_ptx(".target sm_90\n\0"s), ".target sm_90a\n\0"s);
}

}  // namespace
}  // namespace ocellus::testing
