#include "backends/compiler_process.h"
#include "graph/base/system/program.h"
#include "tools/commands.h"

int main(int argc, char** argv) {
  ocellus::os::start_program(argc, argv);
  ocellus::serve_if_compiler(argc, argv);
  return ocellus::cli::convert_model(argc, argv);
}
