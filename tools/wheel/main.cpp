// Both commands and the compiler process as one program, which saves the wheel copies of the
// runtime.
#include <string_view>

#include "backends/compiler_process.h"
#include "graph/base/system/program.h"
#include "tools/commands.h"

int main(int argc, char** argv) {
  ocellus::os::start_program(argc, argv);
  ocellus::serve_if_compiler(argc, argv);
  const bool converts = argc > 0 && std::string_view(argv[0]) == "convert-model";
  return (converts ? ocellus::cli::convert_model : ocellus::cli::run_model)(argc, argv);
}
