#include "backends/opencl/emit/custom_kernel.h"

#include <gtest/gtest.h>

namespace ocellus::testing {
namespace {

TEST(CustomKernel, ALogThatCountsTheWholeProgramGetsTheUsersLines) {
  const std::string source =
      "typedef float T;\n#line 1 \"helpers\"\nint f();\n#line 1 \"kernel\"\nint a;\n\ny = oops;\n";
  // In the form of NVIDIA's driver 580.
  EXPECT_EQ(opencl::with_users_lines("<kernel>:1:2: a\n<kernel>:3:5: b\n<kernel>:7:11: c", source),
            "<kernel>:1:2: a\nhelpers:1:5: b\nkernel:3:11: c");
  EXPECT_EQ(opencl::with_users_lines("kernel:3:11: c", source), "kernel:3:11: c");
}

}  // namespace
}  // namespace ocellus::testing
