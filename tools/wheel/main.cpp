// Both commands as one program, which saves the wheel a copy of the runtime.
#include <string_view>

#include "tools/commands.h"

int main(int argc, char** argv) {
  const bool converts = argc > 0 && std::string_view(argv[0]) == "convert-model";
  return (converts ? ocellus::cli::convert_model : ocellus::cli::run_model)(argc, argv);
}
