#include <gtest/gtest.h>

#include "backends/compiler_process.h"
#include "graph/base/system/program.h"

int main(int argc, char** argv) {
  ocellus::os::start_program(argc, argv);
  ocellus::serve_if_compiler(argc, argv);
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
