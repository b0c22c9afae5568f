// libFuzzer's entry. The end of the program's name, as in fuzz-onnx, picks the target.
#include <cerrno>
#include <cstdint>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string name = program_invocation_short_name;
  static const auto target = ocellus::testing::fuzz_targets().at(name.substr(name.rfind('-') + 1));
  target(std::as_bytes(std::span(data, size)));
  return 0;
}
